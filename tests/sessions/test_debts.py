"""Orders of events in which money going back was miscounted."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.db import connection
from django.utils import timezone

from outbox import dead_letters
from outbox.db import units
from outbox.models import Entry, State
from payments.providers.models import Discrepancy
from payments.sessions.models import Leg, RefundPart
from payments.sessions.outside import disputes, outside_refunds
from payments.sessions.refunding import failed_refunds
from tests.support.driving import drain, drain_with_retries
from tests.support.operating import breaches
from tests.support.outside import enter_dispute, finance, key_of, lacking
from tests.support.shop import card, gift


def pay(shop, *legs):
    session = shop.pay(*legs)
    drain()
    return session


def refund(shop, session, amount, leg=-1):
    body = {"amount": amount, "leg": session["legs"][leg]["id"]}
    return shop.post(f"/v1/sessions/{session['id']}/refunds", body)


def fail_a_refund(shop, sandbox, session, amount):
    sandbox.books.decline_next("refund")
    refund(shop, session, amount)
    drain()


def refuse_unused_money(shop, sandbox, *, declines=1):
    """Captures 2000 of a gift card's 3000. The return of the rest is declined."""
    held = shop.pay(gift(), card(), capture="manual")
    drain()
    sandbox.books.decline_next("refund", times=declines)
    shop.post(f"/v1/sessions/{held['id']}/capture", {"amount": 2000})
    drain()
    return held


def hold_back_refunds():
    Entry.objects.filter(action="REFUND").update(due_at=timezone.now() + timedelta(minutes=1))


@pytest.mark.parametrize("by_hand", [False, True])
def test_settling_what_an_open_dispute_leaves_room_for_counts(shop, sandbox, hear, by_hand):
    paid = pay(shop, card())
    fail_a_refund(shop, sandbox, paid, 7000)
    dispute = sandbox.books.outside.dispute(key_of(paid), 5000)
    hear(paid)
    with finance(shop, paid) as locked:
        if by_hand:
            failed_refunds.repay(*locked, reference="transfer-7", reason="By bank")
        else:
            failed_refunds.refund_again(*locked, reason="Again")
    drain()
    sandbox.books.outside.update_dispute(dispute.reference, "won")
    assert (hear(paid)["amount_refunded"], lacking()) == (5000, 2000)


@pytest.mark.parametrize("failed", [1000, 2000])
def test_unused_money_that_goes_back_outside_settles_no_refund(shop, sandbox, hear, failed):
    held = refuse_unused_money(shop, sandbox, declines=2)
    refund(shop, held, failed, leg=0)
    drain()
    sandbox.books.outside.refund(key_of(held, 0), 1000)
    session = hear(held, 0)
    assert (session["amount_to_return"], session["amount_refunded"], lacking()) == (0, 0, failed)


@pytest.mark.parametrize("heard_first", [True, False])
def test_nor_does_it_take_the_place_of_one_that_fails_later(shop, sandbox, hear, heard_first):
    held = refuse_unused_money(shop, sandbox)
    sandbox.books.outside.refund(key_of(held, 0), 1000, notify=False)
    if heard_first:
        hear(held, 0)
    refund(shop, held, 2000, leg=0)
    drain()
    hear(held, 0)
    sandbox.books.take_back(RefundPart.objects.get(adopted_from=None).key)
    assert (hear(held, 0)["amount_refunded"], lacking()) == (0, 2000)


def test_an_earlier_outside_refund_does_not_take_the_place_of_ours(shop, sandbox, hear):
    paid = pay(shop, card())
    sandbox.books.outside.refund(key_of(paid), 5000)
    hear(paid)
    sandbox.books.leave_next_pending("refund")
    refund(shop, paid, 5000)
    drain()
    key = RefundPart.objects.get(adopted_from=None).key
    sandbox.books.settle(key, succeed=False, notify=False)
    made = sandbox.books.outside.refund(key_of(paid), 500)
    with finance(shop, paid) as locked:
        outside_refunds.enter(*locked, paid["legs"][0]["id"], amount=500, reference=made.reference)
    assert (hear(paid)["amount_refunded"], lacking()) == (5500, 4500)


def test_an_unsent_refund_that_was_made_at_the_provider_is_not_owed(shop, sandbox, hear):
    paid = pay(shop, card())
    refund(shop, paid, 6000)
    hold_back_refunds()
    sandbox.books.outside.refund(key_of(paid), 6000)
    assert (hear(paid)["amount_refunded"], lacking()) == (6000, 0)


@pytest.mark.parametrize("won", [0, 1])
def test_winning_either_of_two_lost_disputes_makes_it_owed_again(shop, sandbox, hear, won):
    paid = pay(shop, card())
    fail_a_refund(shop, sandbox, paid, 3000)
    lost = [sandbox.books.outside.dispute(key_of(paid), n, status="lost") for n in (4000, 5000)]
    hear(paid)
    assert lacking() == 1000
    sandbox.books.outside.update_dispute(lost[won].reference, "won")
    hear(paid)
    assert lacking() == 3000


def test_a_retry_counts_although_a_lost_dispute_covers_some_of_it(shop, sandbox, hear):
    paid = pay(shop, gift(), card())
    fail_a_refund(shop, sandbox, paid, 3000)
    dispute = sandbox.books.outside.dispute(key_of(paid), 5000, status="lost")
    hear(paid)
    refund(shop, paid, 3000, leg=0)
    drain()
    assert lacking() == 0
    sandbox.books.outside.update_dispute(dispute.reference, "won")
    hear(paid)
    assert lacking() == 0


def test_our_own_refund_that_was_entered_by_hand_can_be_taken_back(shop, sandbox, hear, settings):
    settings.OUTBOX_RETRY_SCHEDULE = []
    paid = pay(shop, card())
    sandbox.faults.add("error_after", on="refund")
    refund(shop, paid, 2000)
    drain()
    reference = sandbox.books.operations("refund")[0].reference
    with finance(shop, paid) as locked:
        leg = paid["legs"][0]["id"]
        entered = outside_refunds.enter(*locked, leg, amount=2000, reference=reference)
    drain()
    for entry in Entry.objects.filter(state=State.DEAD):
        with units.begin("staff") as unit:
            dead_letters.replay(unit, entry.key, reason="The provider is back")
    drain()

    with finance(shop, paid) as locked:
        assert Discrepancy.objects.filter(closed_at=None).exists()
        outside_refunds.enter_failure(*locked, entered.id)
    assert (hear(paid)["amount_refunded"], breaches()) == (2000, [])
    assert not Discrepancy.objects.filter(closed_at=None).exists()


def test_a_dispute_that_was_entered_by_mistake_is_not_the_one_taken_over(shop, sandbox, hear):
    paid = pay(shop, card())
    mistake = enter_dispute(shop, paid, "CB-7", amount=4000)
    with finance(shop, paid) as locked:
        disputes.amend(*locked, mistake.id, status="WON")
    enter_dispute(shop, paid, "CB-1", amount=4000)
    sandbox.books.outside.dispute(key_of(paid), 4000)
    assert hear(paid)["amount_disputed"] == 4000


def test_a_dispute_of_one_leg_does_not_fail_the_refund_of_another(shop, sandbox, hear, clock):
    paid = pay(shop, gift(), card())
    refund(shop, paid, 7000)
    clock.shift(1)
    to_gift = refund(shop, paid, 3000, leg=0)
    hold_back_refunds()
    sandbox.books.outside.dispute(key_of(paid))
    hear(paid)
    drain_with_retries(clock)
    assert shop.reload(to_gift)["status"] == "SUCCEEDED"


def test_a_return_that_gives_way_is_not_announced_as_refused(shop, sandbox, hear, clock):
    session = shop.session(gift())
    drain()
    sandbox.faults.add("drop_before", on="cancel")
    sandbox.faults.add("error", on="look_up", times=1000)
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    sandbox.books.outside.dispute(key_of(session), 1000)
    hear(session)
    sandbox.faults.clear()
    clock.shift(timedelta(days=1))
    drain_with_retries(clock)
    assert shop.reload(session)["amount_to_return"] == 0
    assert "session.return_failed" not in shop.event_types()


@pytest.mark.parametrize("is_sent", [False, True])
def test_a_refund_that_gives_way_takes_no_room_from_one_that_failed(
    shop, sandbox, hear, clock, is_sent
):
    paid = pay(shop, card())
    fail_a_refund(shop, sandbox, paid, 3000)
    refund(shop, paid, 6000)
    if is_sent:
        sandbox.faults.add("drop_before", on="refund")
        drain()
    hold_back_refunds()
    made = sandbox.books.outside.refund(key_of(paid), 6000)
    with finance(shop, paid) as locked:
        outside_refunds.enter(*locked, paid["legs"][0]["id"], amount=6000, reference=made.reference)
    clock.shift(timedelta(days=1))
    drain_with_retries(clock)
    assert (hear(paid)["amount_refunded"], lacking()) == (6000, 3000)


def test_an_outside_retry_counts_once_the_unused_money_has_gone_back(shop, sandbox, hear):
    held = shop.pay(gift(), card(), capture="manual")
    drain()
    sandbox.books.leave_next_pending("refund")
    shop.post(f"/v1/sessions/{held['id']}/capture", {"amount": 2000})
    drain()
    undo = Entry.objects.get(state=State.LIVE)
    sandbox.books.decline_next("refund")
    refund(shop, held, 1000, leg=0)
    drain()
    sandbox.books.outside.refund(key_of(held, 0), 1000)
    hear(held, 0)
    sandbox.books.settle(undo.key, succeed=True)
    session = hear(held, 0)
    assert (session["amount_to_return"], session["amount_refunded"], lacking()) == (0, 1000, 0)


def test_winning_an_open_dispute_does_not_undo_a_waiver(shop, sandbox, hear):
    paid = pay(shop, card())
    fail_a_refund(shop, sandbox, paid, 7000)
    sandbox.books.outside.dispute(key_of(paid), 5000, status="lost")
    other = sandbox.books.outside.dispute(key_of(paid), 1000)
    hear(paid)
    with finance(shop, paid) as locked:
        failed_refunds.waive(*locked)
    sandbox.books.outside.update_dispute(other.reference, "won")
    hear(paid)
    assert lacking() == 0


@pytest.mark.parametrize("is_first", [True, False])
def test_a_pending_outside_refund_of_unused_money_hides_no_refund(shop, sandbox, hear, is_first):
    held = refuse_unused_money(shop, sandbox)
    if not is_first:
        refund(shop, held, 2000, leg=0)
        drain()
    made = sandbox.books.outside.refund(key_of(held, 0), 1000)
    made.status = "pending"
    hear(held, 0)
    if is_first:
        refund(shop, held, 2000, leg=0)
        drain()
    meanwhile = shop.reload(held)
    assert breaches() == []

    made.status = "succeeded"
    sandbox.books.take_back(made.reference)

    for session in (meanwhile, hear(held, 0)):
        assert (session["status"], session["amount_refunded"]) == ("FULLY_REFUNDED", 2000)


def test_an_upgrade_counts_the_outside_refunds_that_are_pending(shop, sandbox, hear):
    paid = pay(shop, card())
    sandbox.books.outside.refund(key_of(paid), 500)
    sandbox.books.outside.refund(key_of(paid), 1000).status = "pending"
    hear(paid)
    Leg.objects.update(amount_adopting=0)
    assert "(0 pending)" in breaches()[0]

    with connection.cursor() as cursor:
        cursor.execute(
            import_module("payments.sessions.migrations.0018_count_amount_adopting").COUNT
        )

    assert (Leg.objects.get().amount_adopting, breaches()) == (1000, [])
