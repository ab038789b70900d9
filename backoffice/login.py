"""The first step of logging in, and the limits on guessing a password.

django-axes locks a name for one address. A second limit, for all addresses together, stops a
guesser who has many. Strangers can use both up, so a browser that has logged in before carries a
signed cookie, and its tries are counted apart from theirs (OWASP's "device cookie").
"""

import hashlib
import secrets
import unicodedata
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any

from axes.handlers.proxy import AxesProxyHandler
from axes.models import AccessAttempt
from django.conf import settings
from django.contrib import admin, auth
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db.models import Q, Sum
from django.db.models.functions import Least
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django_otp.oath import TOTP
from unfold.forms import AuthenticationForm

from backoffice.models import SecondFactor
from payments.api import throttles
from payments.api.models import Allowance
from payments.base import signing
from payments.base.errors import Refusal
from payments.base.text import storable
from payments.checkout.guessing import client_network

# Far above one address's five, so that no single stranger locks a name. New browsers share one
# such allowance, and known browsers another.
TRIES_PER_NAME = 100
# So that one stolen cookie cannot use up the allowance of the other known browsers.
TRIES_PER_BROWSER = 20

_KNOWN_FOR = timedelta(days=365)
_COOKIE_WAS_SET = "browser_remembered"
# Typed names are counted in lower case, so none can be mistaken for a name with this in it.
_BROWSER = " BROWSER "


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
        credentials = {"username": self.cleaned_data.get("username", "")}
        if not self.errors and AxesProxyHandler.is_allowed(self.request, credentials):
            try:
                _count_try(self.request, _fold(credentials["username"]))
            except Refusal as refusal:
                self.request.axes_locked_out = True  # Its middleware answers with `locked_out`.
                raise ValidationError(str(refusal)) from None
        return super().clean()


def throttled_name(request: HttpRequest, credentials: Mapping[str, Any] | None) -> str:
    """What django-axes counts by. All spellings share a count, and a known browser has its own."""
    name = _fold((credentials or {}).get("username") or request.POST.get("username", ""))
    browser = _browser_id(request, name)
    return f"{name}{_BROWSER}{browser}" if browser else name


def throttled_address(request: HttpRequest) -> str | None:
    """The client's own behind a trusted proxy, so that a stranger locks out only themselves."""
    return (client_network(request) or "").partition("/")[0] or request.META.get("REMOTE_ADDR")


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
    context = {**admin.site.each_context(request), "title": "Locked", "minutes": seconds // 60}
    response = render(request, "backoffice/locked.html", context, status=429)
    response["Retry-After"] = seconds
    return response


def remember_browser(request: HttpRequest, response: HttpResponseBase) -> None:
    """Sets or renews the cookie, once in each login that has passed every step."""
    if request.session.get(_COOKIE_WAS_SET) or not admin.site.has_permission(request):
        return
    request.session[_COOKIE_WAS_SET] = True
    name = _fold(request.user.get_username())
    response.set_signed_cookie(
        _cookie_name(name),
        _browser_id(request, name) or secrets.token_hex(16),
        salt=name,
        max_age=_KNOWN_FOR,
        path=reverse("admin:index"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def locked(users: Collection[User]) -> list[User]:
    """Those whom wrong passwords or codes keep out, from some address or browser."""
    now = timezone.now()
    failures = (
        AccessAttempt.objects.filter(attempt_time__gte=now - settings.AXES_COOLOFF_TIME)
        .values("username", "ip_address")
        .annotate(count=Sum("failures_since_start"))
        .filter(count__gte=settings.AXES_FAILURE_LIMIT)
    )
    used_up = Allowance.objects.filter(
        Q(spent__gte=TRIES_PER_NAME) | Q(name__contains=_BROWSER, spent__gte=TRIES_PER_BROWSER),
        name__startswith="login:",
        resets_at__gt=now,
    )
    names = {(row["username"] or "").partition(_BROWSER)[0] for row in failures}
    allowances = {allowance.name.split()[0] for allowance in used_up}
    by_code = {f.user_id for f in SecondFactor.objects.filter(locked_until__gt=now) if f.locked_for}
    return [
        user
        for user in users
        if (name := _fold(user.username)) in names
        or _allowance_name(name) in allowances
        or user.pk in by_code
    ]


def unlock(user: User) -> None:
    """Forgets this person's wrong passwords and codes."""
    name = _fold(user.username)
    AccessAttempt.objects.filter(
        Q(username=name) | Q(username__startswith=name + _BROWSER)
    ).delete()
    Allowance.objects.filter(name__startswith=_allowance_name(name)).delete()
    # A code that was taken while the clock ran ahead would have every code refused until then.
    last_step = Least("last_step", TOTP(b"").t() + 1)
    SecondFactor.objects.filter(user=user).update(
        failures=0, locked_until=None, last_step=last_step
    )


def log_out_everywhere(user_id: int) -> None:
    """Ends this person's logins, including any that still waits at the code page."""
    live = Session.objects.filter(expire_date__gt=timezone.now())  # Only staff have sessions.
    theirs = [s.pk for s in live if s.get_decoded().get(auth.SESSION_KEY) == str(user_id)]
    Session.objects.filter(pk__in=theirs).delete()


def _count_try(request: HttpRequest, name: str) -> None:
    allowance, per = _allowance_name(name), settings.AXES_COOLOFF_TIME
    if browser := _browser_id(request, name):
        throttles.spend(f"{allowance}{_BROWSER}{browser}", limit=TRIES_PER_BROWSER, per=per)
        allowance += " KNOWN"
    throttles.spend(allowance, limit=TRIES_PER_NAME, per=per)


def _allowance_name(name: str) -> str:
    return f"login:{signing.sign('backoffice.login', name).hex()}"


def _browser_id(request: HttpRequest, name: str) -> str:
    """Empty unless this browser has logged in under this name."""
    return request.get_signed_cookie(_cookie_name(name), "", salt=name, max_age=_KNOWN_FOR) or ""


def _cookie_name(name: str) -> str:
    """One for each person, since colleagues may share a browser."""
    return f"known_{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _fold(name: str) -> str:
    return storable(unicodedata.normalize("NFKC", name).strip().lower(), 150)
