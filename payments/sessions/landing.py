"""Where a shopper lands on coming back from a provider's page."""

from collections.abc import Callable
from functools import wraps
from urllib.parse import unquote_plus

import structlog
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.encoding import iri_to_uri
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from outbox import entries
from outbox.db import outages, units
from payments.providers.work import Action
from payments.sessions import calls, loading
from payments.sessions.models import Leg, Session

log = structlog.get_logger(__name__)


def shopper_view(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """The link is the only credential. While the database is away, the page reloads itself."""

    @csrf_exempt  # Some providers send the shopper back with a POST.
    @never_cache
    @wraps(view)
    def guarded(request: HttpRequest, **link: str) -> HttpResponse:
        try:
            return view(request, **link)
        except outages.ERRORS as error:
            log.warning("database unavailable", error=type(error).__name__)
            response = render(request, "checkout/unavailable.html", status=503)
            response["Retry-After"] = "1"
            return response

    return guarded


@shopper_view
def land(request: HttpRequest, session_id: str, token: str) -> HttpResponse:
    """The shopper's return proves nothing. It is only a hint to ask the provider now."""
    session = loading.for_shopper(session_id, token)
    if session is None:
        return render(request, "checkout/missing.html", status=404)
    waiting = [leg for leg in session.live_legs if leg.status == Leg.Status.REQUIRES_ACTION]
    with units.begin("shopper") as unit:
        entries.hint(unit, key=[calls.key(Action.AUTHORIZE_PSP, leg) for leg in waiting])
    if onward := session.checkout_url or shop_url(session, session.return_url):
        # The constructor refuses an app's scheme. `ReturnUrl` has checked this address.
        response = HttpResponseRedirect("")
        response["Location"] = iri_to_uri(onward)
        return response
    return render(request, "sessions/landing.html")


def shop_url(session: Session, url: str | None) -> str | None:
    """One of the merchant's addresses, with `session=<id>` in place of any `session` it has."""
    if not url:
        return None
    # Parsing and rebuilding it would re-encode the query, and drop the slashes of `myshop:///`.
    address, mark, fragment = url.partition("#")
    path, _, query = address.partition("?")
    kept = [p for p in query.split("&") if p and unquote_plus(p.partition("=")[0]) != "session"]
    return f"{path}?{'&'.join([*kept, f'session={session.id}'])}{mark}{fragment}"
