"""How Paykeel comes to read a payment, and what it does with what it cannot use."""

from datetime import timedelta

import pytest

from outbox import dead_letters, entries
from outbox.db import units
from outbox.models import Entry, State
from outbox.worker import calling, recording
from payments.providers import discrepancies, resolutions
from payments.providers.models import ChangeFeed, Discrepancy
from payments.sandbox.records import Dispute
from tests.support.driving import claim, drain, drain_with_retries
from tests.support.outside import follow_feeds, key_of, notify
from tests.support.shop import card, gift
from tests.support.wallets import payout


@pytest.fixture
def paid(shop):
    session = shop.pay(gift(), card())
    drain()
    return session


def calls(sandbox, kind):
    return sum(request.type == kind for request in sandbox.books.requests)


def test_a_feed_costs_one_call_an_interval_and_our_own_work_no_read(shop, sandbox, paid, clock):
    shop.post(f"/v1/sessions/{paid['id']}/refunds", {"amount": 5000})
    shop.pay(gift("gift_500"), card("card_decline"))
    drain()
    follow_feeds(clock)
    feeds = ChangeFeed.objects.exclude(read_at=None).count()
    follow_feeds(clock)
    follow_feeds(clock)
    assert feeds >= 2
    assert (calls(sandbox, "changes"), calls(sandbox, "movements")) == (3 * feeds, 0)


@pytest.mark.parametrize("down", ["changes", "movements"])
def test_a_provider_that_is_down_loses_nothing(shop, sandbox, paid, clock, down):
    sandbox.books.outside.refund(key_of(paid), 1000)
    sandbox.faults.add("error_after", on=down, times=1000)
    for _ in range(3):
        follow_feeds(clock)
    assert shop.reload(paid)["amount_refunded"] == 0

    sandbox.faults.clear()
    follow_feeds(clock)
    assert shop.reload(paid)["amount_refunded"] == 1000


def test_a_read_that_support_discards_is_not_forgotten(shop, sandbox, paid, hear, settings):
    def discard():
        sandbox.faults.add("error", on="movements")
        hear(paid)
        with units.begin("staff:sam") as unit:
            dead_letters.discard(unit, Entry.objects.get(state=State.DEAD).key, reason="Tidying")

    settings.OUTBOX_RETRY_SCHEDULE = []
    sandbox.books.outside.refund(key_of(paid), 1000, pending=True)
    discard()
    assert "could not be read" in Discrepancy.objects.get(closed_at=None).detail
    hear(paid)
    assert not Discrepancy.objects.filter(closed_at=None).exists()

    with pytest.raises(dead_letters.NotApplicable, match="pending"):
        discard()


def test_a_paused_provider_is_not_read(shop, sandbox, paid, hear, clock):
    with units.begin("staff") as unit:
        entries.pause(unit, shop.providers["cards"].id, reason="Maintenance")
    sandbox.books.outside.refund(key_of(paid), 1000)
    assert (hear(paid)["amount_refunded"], calls(sandbox, "movements")) == (0, 0)

    with units.begin("staff") as unit:
        entries.resume(unit, shop.providers["cards"].id)
    drain_with_retries(clock)
    assert shop.reload(paid)["amount_refunded"] == 1000


def test_many_hints_make_one_read_and_one_during_a_read_makes_another(shop, sandbox, paid):
    for _ in range(3):
        notify(shop.providers["cards"], sandbox, key_of(paid))
    (report,) = [calling.call(claimed) for claimed in claim()]
    sandbox.books.outside.refund(key_of(paid), 1000)
    notify(shop.providers["cards"], sandbox, key_of(paid))
    recording.record([report])
    drain()
    assert (calls(sandbox, "movements"), shop.reload(paid)["amount_refunded"]) == (2, 1000)


def test_a_read_that_is_older_than_our_records_is_made_again(shop, sandbox, paid, clock):
    shop.post(f"/v1/sessions/{paid['id']}/refunds", {"amount": 9, "allocation": "card_first"})
    drain()
    notify(shop.providers["cards"], sandbox, key_of(paid))
    (stale,) = [calling.call(claimed) for claimed in claim()]
    (ours,) = sandbox.books.operations("refund")
    sandbox.books.take_back(ours.reference)
    notify(shop.providers["cards"], sandbox, ours.key)
    drain()
    recording.record([stale])
    drain()
    assert [refund["status"] for refund in shop.get("/v1/refunds")["results"]] == ["FAILED"]


def test_a_change_while_a_debit_is_unanswered_is_read_after_its_answer(shop, sandbox, clock):
    sandbox.faults.add("drop_after", on="debit")
    sandbox.faults.add("error", on="look_up", times=1000)
    session = shop.session(gift(amount=3000))
    drain()
    sandbox.books.outside.refund(key_of(session), 1000)
    follow_feeds(clock)
    sandbox.faults.clear()
    drain_with_retries(clock)
    assert shop.reload(session)["amount_refunded"] == 1000


def test_a_notification_of_somebody_elses_payment_changes_nothing(shop, other_shop, sandbox, paid):
    sandbox.books.outside.refund(key_of(paid), 1000)
    notify(other_shop.add_provider("cards", "card", sandbox.settings), sandbox, key_of(paid))
    notify(shop.providers["gifts"], sandbox, key_of(paid))
    for key in ("authorize:leg_" + "0" * 26, "nonsense\x00", ""):
        notify(shop.providers["cards"], sandbox, key or "authorize:")
    assert not Entry.objects.filter(action="READ_MOVEMENTS").exists()


@pytest.mark.parametrize("damage", [{"amount": "much"}, {"currency": "USD"}, {"status": "?"}])
def test_a_garbled_movement_is_shown_and_holds_up_no_other(
    shop, sandbox, paid, hear, monkeypatch, damage
):
    sandbox.books.outside.dispute(key_of(paid), 500)
    sandbox.books.outside.refund(key_of(paid), 1000)
    honest = Dispute.as_movement
    with monkeypatch.context() as patch:
        patch.setattr(Dispute, "as_movement", lambda *args: honest(*args) | damage)
        hear(paid)
        session = hear(paid)
    assert (session["amount_refunded"], session["amount_disputed"]) == (1000, 0)
    assert Discrepancy.objects.get(closed_at=None).subject == paid["id"]

    assert hear(paid)["amount_disputed"] == 500
    assert Discrepancy.objects.get().closed_by == "worker"


@pytest.mark.parametrize(
    ("paid_out", "entered", "told"),
    [
        (True, False, "on record as declined, but the provider has performed it"),
        (False, True, "on record as succeeded, but the provider has no trace of it"),
        (False, False, None),
        (True, True, None),
    ],
)
def test_a_payout_that_support_resolved_is_checked_with_the_bank(
    shop, wallets, sandbox, clock, settings, paid_out, entered, told
):
    settings.OUTBOX_RETRY_SCHEDULE = []
    sandbox.faults.add("error_after" if paid_out else "error", on="payout")
    wallets.start(payout(wallets.open(5000), 1000))
    drain()
    with units.begin("staff:sam") as unit:
        key = Entry.objects.get(state=State.DEAD).key
        resolutions.resolve(unit, key, succeeded=entered, reference="B-1", reason="Phoned")
    clock.shift(timedelta(days=2))
    drain()

    assert [told in found.detail for found in Discrepancy.objects.all()] == [True] * bool(told)
    for found in Discrepancy.objects.all():
        with units.begin("staff:fay") as unit:
            discrepancies.close(unit, found.id, reason="Corrected with an adjustment")
    for days in (7, 30):
        clock.shift(timedelta(days=days))
        drain()
    assert not Discrepancy.objects.filter(closed_at=None).exists()
    assert Entry.objects.get(key=key).due_at is None
