"""The ways in which Paykeel hears of what happened at a provider."""

from contextlib import contextmanager

from django.conf import settings
from django.test import Client

from outbox.db import units
from payments.providers import feeds
from payments.sessions import loading
from payments.sessions.models import RefundPart
from payments.sessions.outside import disputes
from tests.support.driving import drain


def key_of(session, leg=-1):
    leg = session["legs"][leg]
    return f"{'authorize' if leg['type'] == 'card' else 'debit'}:{leg['id']}"


def notify(provider, sandbox, key):
    """As the sandbox would, had it a server to call."""
    headers = {"Authorization": f"Bearer {sandbox.settings['secret']}"}
    answer = Client().post(provider.notify_url, {"key": key}, "application/json", headers=headers)
    assert answer.status_code == 200


def follow_feeds(clock):
    clock.shift(settings.PROVIDER_SYNC_SECONDS + 1)
    feeds.sweep(100)
    drain()


@contextmanager
def finance(shop, session):
    with units.begin("staff:fay") as unit:
        yield unit, loading.lock_one(unit, session["id"], merchant_id=shop.id)


def enter_dispute(shop, session, reference="CB-1", **terms):
    with finance(shop, session) as locked:
        return disputes.enter(*locked, session["legs"][-1]["id"], reference=reference, **terms)


def lacking():
    """What shoppers are still owed of the refunds that failed."""
    return sum(part.amount_owed for part in RefundPart.objects.all())
