"""`purge` deletes what is finished and old, and nothing that is still needed."""

from datetime import timedelta

import pytest

from ops import purge as purging
from outbox import dead_letters, loop
from outbox.db import units
from outbox.models import Entry, Intervention, State, Try
from payments.api.models import IdempotencyKey
from payments.events.models import Event, Transition
from tests.support.commands import paykeel
from tests.support.driving import drain, drain_with_retries, race
from tests.support.operating import breaches
from tests.support.shop import card, gift


@pytest.fixture
def purge_after(clock):
    def purge(days):
        clock.shift(timedelta(days))
        deleted = purging.run(2, loop.Stop())
        assert breaches() == []
        return deleted

    return purge


def actions():
    return sorted(Entry.objects.values_list("action", flat=True))


def test_each_kind_goes_after_its_retention_and_history_stays(shop, purge_after):
    shop.pay(gift(), card())
    shop.post("/v1/gift-cards/balance", {"token": "gift_3000"})
    drain()
    history = Transition.objects.count()

    assert +purge_after(6.9) == {"throttle counts": 1}
    assert +purge_after(0.2) == {"outbox entries": 4}
    assert not Try.objects.exists()
    assert +purge_after(22.8) == {}
    assert +purge_after(0.2) == {"events": 1, "idempotency keys": 1}
    assert Transition.objects.count() == history
    assert not IdempotencyKey.objects.exists()


def test_a_purged_payment_is_refunded_and_a_late_failure_is_still_heard(shop, sandbox, purge_after):
    session = shop.pay(gift(), card())
    drain()
    purge_after(40)
    shop.post(f"/v1/sessions/{session['id']}/refunds")
    drain()
    assert sandbox.books.taken() == 0

    purge_after(20)
    assert actions() == ["REFUND", "REFUND"]
    sandbox.books.take_back(sandbox.books.operations("refund", token="card_ok")[0].key)
    drain()
    assert shop.reload(session)["amount_refunded"] == 3000
    purge_after(16)
    drain()
    purge_after(0)
    assert actions() == []


def test_a_dead_letter_keeps_its_payments_calls_until_it_is_settled(shop, sandbox, purge_after):
    shop.pay(gift("gift_undo_declined_3000", amount=3000), card("card_decline"))
    drain()
    purge_after(400)
    assert actions() == ["AUTHORIZE_PSP", "CANCEL_GIFT", "DEBIT_GIFT", "READ_MOVEMENTS"]

    with units.begin("support") as unit:
        dead_letters.replay(unit, Entry.objects.get(state=State.DEAD).key, reason="Fixed")
    drain()
    assert sandbox.books.taken() == 0
    purge_after(8)
    assert (actions(), Intervention.objects.count()) == ([], 1)


def test_unsent_work_and_an_open_hold_stay(shop, settings, purge_after):
    settings.ENTRY_RETENTION_DAYS = 1
    shop.pay(card(), capture="manual")
    drain()
    shop.session(gift(amount=100))
    purge_after(3)
    assert actions() == ["AUTHORIZE_PSP", "DEBIT_GIFT"]


def test_a_cursor_behind_the_retention_gets_an_error_and_not_a_gap(shop, purge_after, clock):
    stale = shop.get("/v1/events")["cursor"]
    for _ in range(5):  # Nobody reads these, so they have no position when purge comes.
        shop.post(f"/v1/sessions/{shop.session()['id']}/cancel")
    clock.shift(timedelta(days=2))
    kept = shop.post(f"/v1/sessions/{shop.session()['id']}/cancel")

    assert purge_after(29)["events"] == 5
    assert shop.refused("GET", f"/v1/events?cursor={stale}") == (409, "expired")
    assert [event["data"]["id"] for event in shop.events()] == [kept["id"]]
    caught_up = shop.get("/v1/events")["cursor"]
    purge_after(2)
    assert shop.get(f"/v1/events?cursor={caught_up}")["results"] == []


def test_an_event_stays_until_its_webhook_is_delivered(shop, receiver, clock, purge_after):
    endpoint = shop.post("/v1/webhook-endpoints", {"url": receiver.url})
    receiver.answer(500)
    shop.pay(card())
    drain_with_retries(clock)
    assert purge_after(60)["events"] == 0

    receiver.answer(200)
    shop.post(f"/v1/webhook-endpoints/{endpoint['id']}/redeliver")
    drain()
    assert len(receiver.events("session.completed")) == 1
    assert purge_after(0)["events"] == 1


def test_two_purges_beside_live_traffic(shop, sandbox, clock):
    for batch in range(2):
        drain()
        clock.shift(timedelta(days=31))
        for number in range(6):
            shop.pay(gift(f"gift_3000_{batch}x{number}"), card())

    race(drain, shop.events, *[lambda: purging.run(3, loop.Stop())] * 2)
    assert sandbox.books.taken() == 12 * 10000
    assert (Entry.objects.count(), Event.objects.count(), breaches()) == (24, 6, [])


def test_the_command_reports_and_refuses_to_shorten_the_promised_30_days(transactional_db):
    assert paykeel("purge").stdout.startswith("Deleted 0 outbox entries, 0 events, ")
    refused = paykeel("purge", IDEMPOTENCY_RETENTION_DAYS=29)
    assert "IDEMPOTENCY_RETENTION_DAYS must be a whole number of days, from 30" in refused.stderr
