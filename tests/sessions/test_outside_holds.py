"""Holds that are captured or released at the provider."""

from datetime import timedelta
from unittest.mock import patch

import pytest

from outbox import dead_letters
from outbox.db import units
from outbox.models import Entry, State
from outbox.worker import calling, recording
from payments.providers import movements, resolutions
from payments.providers.contract import Garbled, Movement, MovementType
from payments.providers.models import Discrepancy
from payments.sessions import expiry
from payments.sessions.outside import reads
from tests.chaos import aftermath
from tests.support.driving import claim, drain, step
from tests.support.operating import breaches
from tests.support.outside import finance, follow_feeds, key_of
from tests.support.parcels import Order
from tests.support.shop import card, gift


@pytest.fixture
def held(shop):
    session = shop.pay(gift(), card(), capture="manual")
    drain()
    return session


def outcome(shop, sandbox, session):
    assert (breaches(), sandbox.books.held()) == ([], 0)
    assert not Entry.objects.filter(state=State.DEAD).exists()
    session = shop.reload(session)
    return session["status"], session["amount_captured"], sandbox.books.taken()


@pytest.mark.parametrize("how", ["release", "lapse"])
def test_a_hold_that_ends_rolls_the_session_back_at_once(shop, sandbox, clock, how):
    held = shop.pay(gift(), card(), capture="manual", max_attempts=3)
    drain()
    (sandbox.books.lapse if how == "lapse" else sandbox.books.outside.release)(key_of(held))
    follow_feeds(clock)

    assert outcome(shop, sandbox, held) == ("FAILED", 0, 0)
    session = shop.reload(held)
    assert session["failure_code"] == session["legs"][1]["failure_code"] == "hold_expired"


def test_a_capture_that_is_listed_after_the_end_of_its_hold_is_shown_to_finance(
    shop, sandbox, held, hear
):
    sandbox.books.lapse(key_of(held))
    assert hear(held)["legs"][1]["status"] == "FAILED"
    late = Movement(type=MovementType.CAPTURE, reference="late", amount=7000)
    with patch.object(movements, "read", lambda driver, payment: [late]):
        hear(held)
    assert Discrepancy.objects.get().detail.endswith("is of a hold that had ended.")


@pytest.mark.parametrize("amount", [7000, 5000])
def test_a_capture_completes_an_authorized_session(shop, sandbox, held, hear, amount):
    sandbox.books.outside.capture(key_of(held), amount)
    hear(held)
    hear(held)
    assert outcome(shop, sandbox, held) == ("COMPLETED", 3000 + amount, 3000 + amount)
    assert shop.event_types().count("session.completed") == 1

    shop.post(f"/v1/sessions/{held['id']}/refunds")
    drain()
    assert outcome(shop, sandbox, held) == ("FULLY_REFUNDED", 3000 + amount, 0)


def test_the_other_cards_then_pay_in_full(shop, sandbox, hear):
    held = shop.pay(card(amount=4000), card(amount=6000), capture="manual")
    drain()
    sandbox.books.outside.capture(key_of(held, 0), 1000)
    hear(held, 0)
    assert outcome(shop, sandbox, held) == ("COMPLETED", 7000, 7000)


def test_our_capture_that_comes_second_completes_with_theirs(shop, sandbox, held):
    sandbox.books.outside.capture(key_of(held), 5000)
    shop.post(f"/v1/sessions/{held['id']}/capture")
    drain()
    assert outcome(shop, sandbox, held) == ("COMPLETED", 8000, 8000)


def test_one_that_is_first_seen_when_the_session_expires_is_refunded(shop, sandbox, held, clock):
    sandbox.books.outside.capture(key_of(held))
    clock.shift(timedelta(days=7))
    expiry.sweep(10)
    drain()
    assert outcome(shop, sandbox, held) == ("EXPIRED", 0, 0)
    assert shop.reload(held)["amount_to_return"] == 0


def test_a_capture_and_its_refund_that_are_seen_together(shop, sandbox, held, hear):
    sandbox.books.outside.capture(key_of(held))
    sandbox.books.outside.refund(key_of(held), 2000)
    hear(held)
    assert outcome(shop, sandbox, held) == ("PARTIALLY_REFUNDED", 10000, 8000)


@pytest.mark.parametrize(
    ("amount", "passes", "expected"),
    [
        (4000, True, ("COMPLETED", 10000, 10000)),
        (4000, False, ("FAILED", 0, 0)),
        (1000, None, ("FAILED", 0, 0)),
    ],
)
def test_before_the_other_legs_have_paid_it_ships_nothing(
    shop, sandbox, hear, amount, passes, expected
):
    session = shop.pay(card(amount=4000), card("card_3ds", amount=6000))
    drain()
    sandbox.books.outside.capture(key_of(session, 0), amount)
    hear(session, 0)
    assert "session.completed" not in shop.event_types()

    if passes is not None:
        (sandbox.books.pass_challenge if passes else sandbox.books.fail_challenge)(key_of(session))
        hear(session)
    assert outcome(shop, sandbox, session) == expected


@pytest.mark.parametrize("repaid", ["by bank", "in the dashboard"])
def test_a_capture_that_was_repaid_by_hand_is_not_refunded_as_well(
    shop, sandbox, held, hear, monkeypatch, repaid
):
    """As before an upgrade, or before a connector reported movements."""
    sandbox.books.outside.capture(key_of(held))
    with monkeypatch.context() as patch:
        patch.setattr("payments.sessions.outside.reads.is_readable", lambda leg: False)
        shop.post(f"/v1/sessions/{held['id']}/cancel")
        drain()
    if repaid == "in the dashboard":
        sandbox.books.outside.refund(key_of(held))
    with units.begin("staff:fay") as unit:
        key = Entry.objects.get(state=State.DEAD).key
        resolutions.repay(unit, key, reference="receipt 7", reason=repaid)

    session, by_bank = hear(held), repaid == "by bank"
    assert (session["amount_to_return"], session["amount_overpaid"]) == (0, 0)
    assert sandbox.books.taken() == 7000 * by_bank
    assert Discrepancy.objects.filter(detail__contains="repaid by hand").exists() == by_bank


def test_a_lapse_closes_a_release_that_was_refused(shop, sandbox, held, hear):
    sandbox.books.decline_next("release")
    shop.post(f"/v1/sessions/{held['id']}/cancel")
    drain()
    sandbox.books.lapse(key_of(held))
    assert hear(held)["amount_to_return"] == 0
    assert outcome(shop, sandbox, held) == ("CANCELED", 0, 0)


@pytest.mark.parametrize("ending", ["replay", "lapse", "capture"])
def test_a_refused_release_stands_for_what_an_outside_capture_leaves_held(
    shop, sandbox, held, hear, ending
):
    sandbox.books.decline_next("release")
    shop.post(f"/v1/sessions/{held['id']}/cancel")
    drain()
    sandbox.books.outside.capture(key_of(held), 1000, final=False)
    assert hear(held)["amount_to_return"] == sandbox.books.held() == 6000
    assert breaches() == []

    refused = Entry.objects.get(state=State.DEAD, action="RELEASE_HOLD")
    if ending == "replay":
        with units.begin("staff") as unit:
            dead_letters.replay(unit, refused.key, reason="Try again")
        drain()
    elif ending == "lapse":
        sandbox.books.lapse(key_of(held))
    else:
        sandbox.books.outside.capture(key_of(held), 500)
    assert hear(held)["amount_to_return"] == 0
    assert outcome(shop, sandbox, held) == ("CANCELED", 0, 0)


def test_a_challenge_that_is_passed_and_captured_while_we_give_it_up(shop, sandbox):
    session = shop.pay(card("card_3ds"))
    drain()
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    sandbox.books.pass_challenge(key_of(session))
    sandbox.books.outside.capture(key_of(session))
    drain()
    assert outcome(shop, sandbox, session) == ("CANCELED", 0, 0)


@pytest.mark.parametrize("refunds_first", [False, True])
def test_that_capture_is_read_before_the_challenge_is_looked_up(shop, sandbox, refunds_first):
    session = shop.pay(card("card_3ds"))
    drain()
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    sandbox.books.pass_challenge(key_of(session))
    sandbox.books.outside.capture(key_of(session))
    step()  # The release is refused.
    (look_up,) = claim()
    with finance(shop, session) as (unit, locked):
        reads.queue(unit, locked, locked.legs[0])
    step()
    assert breaches() == []
    if refunds_first:
        drain()

    recording.record([calling.call(look_up)])
    drain()

    assert Entry.objects.get(key=key_of(session)).state == State.WITHDRAWN
    assert outcome(shop, sandbox, session) == ("CANCELED", 0, 0)


def test_a_part_is_captured_of_a_hold_that_we_never_heard_of(shop, sandbox, hear):
    session = shop.pay(card("card_3ds"), capture="manual")
    drain()
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    sandbox.books.pass_challenge(key_of(session))
    sandbox.books.outside.capture(key_of(session), 3000, final=False)
    drain()
    hear(session)
    assert outcome(shop, sandbox, session) == ("CANCELED", 0, 0)
    assert (sandbox.books.refunded(), Discrepancy.objects.count()) == (3000, 0)


def test_a_hold_that_lapses_after_its_capture_and_its_release_were_refused(shop, sandbox, hear):
    sandbox.books.decline_next("release")
    session = shop.pay(card("card_capture_declined"))
    drain()
    sandbox.books.lapse(key_of(session))
    assert hear(session)["legs"][0]["failure_code"] == "declined"
    assert outcome(shop, sandbox, session) == ("FAILED", 0, 0)


def test_a_refund_at_the_provider_ends_an_undo_that_is_always_declined(shop, sandbox, hear):
    session = shop.pay(card("card_refund_declined"), capture="manual")
    drain()
    sandbox.books.outside.capture(key_of(session), notify=False)
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    assert shop.reload(session)["amount_to_return"] == 10000

    assert aftermath.refund_at_provider(sandbox, Entry.objects.get(state=State.DEAD))

    assert hear(session)["amount_to_return"] == 0
    assert outcome(shop, sandbox, session) == ("CANCELED", 0, 0)


def garbled(amount):
    """The capture of this amount cannot be read for a while."""
    read = movements.read

    def garbling(driver, payment):
        return [
            Garbled(it.reference, "It has no type.")
            if (it.type, it.amount) == (MovementType.CAPTURE, amount)
            else it
            for it in read(driver, payment)
        ]

    return patch.object(movements, "read", garbling)


def test_a_release_waits_for_a_garbled_movement_which_may_be_a_capture(shop, sandbox, held, hear):
    sandbox.books.outside.capture(key_of(held), 3000, final=False)
    sandbox.books.outside.release(key_of(held))
    with garbled(3000):
        assert hear(held)["legs"][-1]["status"] == "HELD"

    hear(held)

    assert outcome(shop, sandbox, held) == ("COMPLETED", 6000, 6000)


def test_an_outside_capture_is_adopted_whole_while_our_parcel_is_garbled(shop, sandbox, hear):
    order = Order(shop, card())
    order.ship(1000)
    sandbox.books.outside.capture(key_of(order.session), 4000)
    with garbled(1000):
        assert hear(order.session)["amount_captured"] == 5000
    hear(order.session)

    assert outcome(shop, sandbox, order.session) == ("COMPLETED", 5000, 5000)


@pytest.mark.parametrize("found_late", [3000, 7000])
def test_a_capture_that_is_found_after_another_went_back_goes_back_too(
    shop, sandbox, hear, found_late
):
    session = shop.pay(card(), capture="manual")
    drain()
    sandbox.books.outside.capture(key_of(session), 3000, final=False, notify=False)
    sandbox.books.outside.capture(key_of(session), 7000, notify=False)
    with garbled(found_late):
        shop.post(f"/v1/sessions/{session['id']}/cancel")
        drain()
        assert sandbox.books.taken() == found_late
    hear(session)

    assert outcome(shop, sandbox, session) == ("CANCELED", 0, 0)
