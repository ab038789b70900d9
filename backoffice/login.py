"""The first step of logging in. django-axes counts its failures."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from axes.handlers.proxy import AxesProxyHandler
from django.conf import settings
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from unfold.forms import AuthenticationForm

from payments.api import throttles
from payments.base import signing
from payments.base.errors import Refusal
from payments.base.text import storable
from payments.checkout.guessing import client_network

# From all addresses together, since a caller inside TRUSTED_PROXIES can invent its own, and a
# botnet has many. It is far above one address's share, so that no single stranger locks a name.
TRIES_PER_NAME = 100


class LoginForm(AuthenticationForm):  # type: ignore[misc]
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That name and password do not match a member of staff.",
    }

    def clean_username(self) -> str:
        """The name as it is stored, whatever its letter case."""
        typed: str = self.cleaned_data["username"]
        names = User.objects.filter(username__iexact=typed).values_list("username", flat=True)
        return names[0] if len(names) == 1 else typed

    def clean(self) -> Any:
        credentials = {"username": self.cleaned_data.get("username")}
        if not self.errors and AxesProxyHandler.is_allowed(self.request, credentials):
            name = signing.sign("backoffice.login", throttled_name(self.request, credentials)).hex()
            try:
                throttles.spend(
                    f"login:{name}", limit=TRIES_PER_NAME, per=settings.AXES_COOLOFF_TIME
                )
            except Refusal as refusal:
                self.request.axes_locked_out = True  # Its middleware answers with `locked_out`.
                raise ValidationError(str(refusal)) from None
        return super().clean()


def throttled_name(request: HttpRequest, credentials: Mapping[str, Any] | None) -> str:
    """Every spelling of a name shares one count."""
    typed = (credentials or {}).get("username") or request.POST.get("username", "")
    return storable(unicodedata.normalize("NFKC", typed).strip().lower(), 150)


def throttled_address(request: HttpRequest) -> str | None:
    """The client's own behind a trusted proxy, so that a stranger locks out only themselves."""
    return (client_network(request) or "").partition("/")[0] or request.META.get("REMOTE_ADDR")


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    context = {**admin.site.each_context(request), "title": "Locked", "minutes": seconds // 60}
    response = render(request, "backoffice/locked.html", context, status=429)
    response["Retry-After"] = seconds
    return response
