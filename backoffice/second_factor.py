"""The second step of logging in: a code from an authenticator app, wherever Paykeel is on https."""

import base64
import math
import secrets
from datetime import timedelta
from urllib.parse import quote, urlencode, urlsplit

from django.conf import settings
from django.contrib import admin, auth
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django_otp.oath import TOTP

from backoffice import login
from backoffice.models import SecondFactor
from payments.base.encryption import Secret

_PASSED, _PENDING = "second_factor", "second_factor_offered"
_WRONG = "That code is wrong, or was already used. Enter the one that the app shows now."


def is_satisfied(request: HttpRequest) -> bool:
    """The session holds the id of the factor that it passed, which must still exist."""
    if not settings.PUBLIC_URL.startswith("https://"):
        return True
    passed = request.session.get(_PASSED, 0)
    return bool(passed) and SecondFactor.objects.filter(id=passed, user=request.user.pk).exists()


def reset(user_id: int) -> None:
    """Has them enrol again. Their logins end, since one may be on the very phone that was lost."""
    SecondFactor.objects.filter(user=user_id).delete()
    login.log_out_everywhere(user_id)


@never_cache
def page(request: HttpRequest) -> HttpResponse:
    # A login whose factor is gone must not be the one that enrols the next.
    was_reset = _PASSED in request.session and not is_satisfied(request)
    if was_reset or "leave" in request.POST:
        auth.logout(request)
    if not request.user.is_staff:
        return redirect("admin:login")
    problem = ""
    if request.method == "POST":
        problem = _verify(request, "".join(request.POST.get("code", "").split()))
    if is_satisfied(request):
        wanted = request.GET.get("next", "")
        safe = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
        onward = redirect(wanted if safe else "admin:index")
        login.remember_browser(request, onward)
        return onward
    context = {**admin.site.each_context(request), "title": "Second factor", "problem": problem}
    if not SecondFactor.objects.filter(user=request.user.pk).exists():
        context |= _enrolment(request)
    return render(request, "backoffice/second_factor.html", context)


@transaction.atomic
def _verify(request: HttpRequest, code: str) -> str:
    """Returns what is wrong with the code, if anything."""
    # The lock makes guesses take turns, so that each is counted.
    user = auth.get_user_model().objects.select_for_update(no_key=True).get(pk=request.user.pk or 0)
    enrolled = SecondFactor.objects.filter(user=user).first()
    factor = enrolled or SecondFactor(user=user, secret=_pending_secret(request), last_step=0)
    if minutes := math.ceil(factor.locked_for / timedelta(minutes=1)):
        return f"Too many wrong codes. Try again in {minutes} min."
    totp = TOTP(base64.b32decode(factor.secret.reveal()))
    well_formed = len(code) == 6 and code.isdecimal()
    if well_formed and totp.verify(int(code), tolerance=1, min_t=factor.last_step + 1):
        factor.last_step, factor.failures = totp.t(), 0
        factor.save()
        request.session.cycle_key()
        request.session.pop(_PENDING, None)
        request.session[_PASSED] = factor.id
        return ""
    if enrolled:
        enrolled.failures += 1
        if enrolled.failures >= settings.AXES_FAILURE_LIMIT:
            enrolled.locked_until = timezone.now() + settings.AXES_COOLOFF_TIME
        enrolled.save()
    return _WRONG


def _pending_secret(request: HttpRequest) -> Secret:
    """The secret to enrol. It is new for each login, so nobody else with the password sees it."""
    if _PENDING not in request.session:
        key = base64.b32encode(secrets.token_bytes(20)).decode()
        request.session[_PENDING] = Secret.seal(key).stored
    return Secret(request.session[_PENDING])


def _enrolment(request: HttpRequest) -> dict[str, str]:
    import segno

    key = _pending_secret(request).reveal()
    account = quote(f"{request.user.get_username()}@{urlsplit(settings.PUBLIC_URL).hostname}")
    uri = f"otpauth://totp/Paykeel:{account}?{urlencode({'secret': key, 'issuer': 'Paykeel'})}"
    return {"key": key, "qr": segno.make(uri).svg_data_uri(scale=4, light="white")}
