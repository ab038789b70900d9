"""Where a shopper lands on coming back from a provider's page."""

from urllib.parse import urlsplit

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt

from outbox import entries
from outbox.db import units
from payments.providers.work import Action
from payments.sessions import calls, loading
from payments.sessions.models import Leg, Session


@csrf_exempt  # Some providers send the shopper back with a POST.
@never_cache
def land(request: HttpRequest, session_id: str, token: str) -> HttpResponse:
    """The shopper's return proves nothing. It is only a hint to ask the provider now."""
    session = loading.for_shopper(session_id, token)
    if session is None:
        raise Http404
    waiting = [leg for leg in session.live_legs if leg.status == Leg.Status.REQUIRES_ACTION]
    with units.begin("shopper") as unit:
        entries.hint(unit, key=[calls.key(Action.AUTHORIZE_PSP, leg) for leg in waiting])
    if onward := session.checkout_url or shop_url(session, session.return_url):
        return redirect(onward)
    return render(request, "sessions/landing.html")


def shop_url(session: Session, url: str | None) -> str | None:
    """One of the merchant's addresses, with `session=<id>` added to its query."""
    if not url:
        return None
    parts = urlsplit(url)
    query = "&".join(filter(None, [parts.query, f"session={session.id}"]))
    return parts._replace(query=query).geturl()
