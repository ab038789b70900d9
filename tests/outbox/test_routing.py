"""Each kind of subject owns its provider work, and a bad entry troubles no other."""

from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from ops import keys
from outbox import dead_letters, handlers
from outbox.db import units
from outbox.models import Entry, State
from payments.base.encryption import Secret
from payments.providers import work
from payments.providers.contract import Status
from payments.providers.handlers import ProviderHandler, Tender
from payments.providers.work import Action
from payments.sessions.models import Leg
from tests.support.driving import drain, drain_with_retries
from tests.support.shop import card


@dataclass(frozen=True, kw_only=True)
class DepositPayload(work.Payload):
    room: int


class Deposits(ProviderHandler):
    """A hotel's deposits, of which the product knows nothing."""

    def __init__(self):
        self.answers = {}

    def tenders(self, entries):
        return [Tender("card_ok", {}) for _ in entries]

    def lock(self, unit, entries):
        return {entry.subject: entry.subject for entry in entries}

    def record(self, unit, subject, entry, result):
        self.answers[subject, DepositPayload.of(entry).room] = result.answer.status


def authorize(shop, subject_id):
    with units.begin("test") as unit:
        work.enqueue(
            unit,
            Action.AUTHORIZE_PSP,
            DepositPayload(amount=5000, currency="EUR", room=12, return_url="https://hotel.test"),
            key=f"authorize:{subject_id}",
            subject=SimpleNamespace(pk=subject_id, merchant_id=shop.id),
            provider_id=shop.providers["cards"].id,
            reason="deposit",
        )


def test_a_subject_that_exists_only_here_authorizes_a_card(shop, sandbox):
    session = shop.pay(card())
    with patch.dict(handlers.registry[Action.AUTHORIZE_PSP]):
        handlers.register(deposits := Deposits(), Action.AUTHORIZE_PSP, subject="dep")
        authorize(shop, "dep_1")
        drain()

    assert deposits.answers == {("dep_1", 12): Status.SUCCEEDED}
    assert (sandbox.books.held(), shop.reload(session)["status"]) == (5000, "COMPLETED")


@pytest.mark.parametrize(
    ("action", "subject"),
    [(Action.REFUND, "ses"), (Action.REFUND, handlers.ANY_SUBJECT), ("MERCHANT_WEBHOOK", "ses")],
)
def test_a_second_registration_is_an_error(action, subject):
    with pytest.raises(ImproperlyConfigured, match="already has a handler"):
        handlers.register(Deposits(), action, subject=subject)


def test_work_that_nobody_handles_fails_alone(shop, sandbox, clock):
    authorize(shop, "int_1")
    session = shop.pay(card())
    drain_with_retries(clock)

    stray = Entry.objects.get(subject="int_1")
    assert (shop.reload(session)["status"], sandbox.books.held()) == ("COMPLETED", 0)
    assert (stray.state, stray.first_sent_at) == (State.DEAD, None)
    assert "no handler" in stray.tries.first().detail
    with units.begin("test") as unit, pytest.raises(dead_letters.NotApplicable):
        dead_letters.replay(unit, stray.key, reason="Try again")


@pytest.mark.parametrize("damage", [{"leg": None}, {"leg": "leg_gone"}, {"amount": "100"}])
def test_a_damaged_payload_fails_alone(shop, sandbox, damage):
    broken, sound = shop.pay(card()), shop.pay(card())
    entry = Entry.objects.get(subject=broken["id"])
    Entry.objects.filter(key=entry.key).update(payload=entry.payload | damage)
    drain()

    assert (shop.reload(sound)["status"], sandbox.books.taken()) == ("COMPLETED", 10000)
    assert list(entry.tries.values_list("outcome", "sent")) == [("error", False)]


def test_a_statement_that_fails_while_preparing_spares_the_rest_of_the_claim(shop):
    def divide_by_zero(entries):
        connection.cursor().execute("SELECT 1 / 0")

    session, deposits = shop.pay(card()), Deposits()
    deposits.tenders, deposits.lock = divide_by_zero, lambda unit, entries: {}
    with patch.dict(handlers.registry[Action.AUTHORIZE_PSP], dep=deposits):
        authorize(shop, "dep_1")
        drain()

    assert shop.reload(session)["status"] == "COMPLETED"
    assert "DataError" in Entry.objects.get(subject="dep_1").tries.get().detail


def test_a_secret_that_cannot_be_opened_waits_alone_and_uses_no_retries(shop, clock, settings):
    settings.OUTBOX_RETRY_SCHEDULE = [1]
    broken, sound = shop.pay(card()), shop.pay(card())
    leg = Leg.objects.filter(session_id=broken["id"])
    token = leg.get().token
    leg.update(token=Secret(token.stored[:-8]))
    keys._verify_once.cache_clear()
    keys.verify_encryption_keys()  # A worker still starts.
    for _ in range(3):
        drain()
        clock.shift(61)

    entry = Entry.objects.get(subject=broken["id"])
    assert (shop.reload(sound)["status"], entry.state) == ("COMPLETED", State.LIVE)
    assert ["ENCRYPTION_KEYS" in it.detail for it in entry.tries.all()] == [True] * 3

    leg.update(token=token)
    drain()
    assert shop.reload(broken)["status"] == "COMPLETED"
