"""A payment that cannot complete gives everything back."""

from datetime import timedelta

import pytest

from outbox import dead_letters
from outbox.db import units
from outbox.models import Entry, State
from outbox.worker import calling, recording
from payments.providers import resolutions
from payments.sessions import expiry
from tests.support.driving import claim, drain, drain_with_retries, step
from tests.support.shop import card, gift


def statuses(session):
    return [session["status"], *(leg["status"] for leg in session["legs"])]


def assert_nothing_taken(sandbox):
    assert (sandbox.books.taken(), sandbox.books.held()) == (0, 0)
    assert not sandbox.books.unfinished()


def test_a_declined_card_restores_the_gift_card(shop, sandbox):
    session = shop.pay(gift("gift_3000"), card("card_insufficient"))
    drain()

    session = shop.reload(session)
    assert statuses(session) == ["FAILED", "CANCELED", "FAILED"]
    assert (session["failure_code"], session["amount_captured"]) == ("insufficient_funds", 0)
    assert sandbox.books.balance("gift_3000") == 3000
    owed = [(event["type"], event["data"]["amount_to_return"]) for event in shop.events()]
    assert owed == [
        ("session.rollback_started", 3000),
        ("session.funds_returned", 0),
        ("session.failed", 0),
    ]
    versions = [event["data"]["version"] for event in shop.events()]
    assert versions == sorted(set(versions))


def test_another_card_pays_after_a_decline_and_the_gift_card_is_kept(shop, sandbox):
    session = shop.pay(gift(), card("card_decline"), max_attempts=2)
    drain()
    session = shop.reload(session)
    assert (session["status"], session["amount_remaining"]) == ("COLLECTING", 7000)

    shop.post(f"/v1/sessions/{session['id']}/legs", card(amount=7000))
    shop.post(f"/v1/sessions/{session['id']}/submit")
    drain()

    session = shop.reload(session)
    assert (session["status"], session["failure_code"]) == ("COMPLETED", None)
    assert shop.event_types() == ["session.attempt_failed", "session.completed"]
    assert (sandbox.books.taken(), sandbox.books.sent("debit")) == (10000, 1)


def test_a_declined_capture_undoes_the_cards_already_captured(shop, sandbox):
    legs = [gift(), card("card_ok", amount=2000), card("card_capture_declined")]
    session = shop.pay(*legs, max_attempts=3)
    drain()

    assert statuses(shop.reload(session)) == ["FAILED", "CANCELED", "CANCELED", "RELEASED"]
    assert_nothing_taken(sandbox)


def test_gift_cards_that_fall_short_are_given_back(shop, sandbox):
    session = shop.pay(gift("gift_3000"), gift("gift_2000"))
    drain()

    assert shop.reload(session)["failure_code"] == "amount_mismatch"
    assert_nothing_taken(sandbox)


def test_a_cancel_withdraws_work_that_was_never_sent(shop, sandbox):
    session = shop.pay(gift(amount=3000), card())
    for _ in range(2):
        cancelled = shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()

    assert statuses(cancelled) == ["CANCELED", "CANCELED", "CANCELED"]
    assert shop.event_types() == ["session.canceled"]
    assert not sandbox.books.requests


def test_a_cancel_after_the_first_capture_is_queued_comes_too_late(shop, sandbox, clock):
    session = shop.pay(card(), expires_in=60)
    step()

    assert shop.refused("POST", f"/v1/sessions/{session['id']}/cancel") == (409, "cannot_cancel")
    clock.shift(120)
    assert not expiry.sweep(10)
    drain()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("COMPLETED", 10000)


def test_a_session_expires_with_its_debit_in_flight(shop, sandbox, clock):
    session = shop.pay(gift(amount=3000), card(), expires_in=10)
    (debit,) = claim()
    clock.shift(11)
    assert expiry.sweep(10) == {"sessions expired": 1}
    assert shop.reload(session)["amount_to_return"] == 3000

    recording.record([calling.call(debit)])
    drain()

    assert statuses(shop.reload(session)) == ["EXPIRED", "CANCELED", "CANCELED"]
    assert shop.event_types() == ["session.expired", "session.funds_returned"]
    assert_nothing_taken(sandbox)


@pytest.mark.parametrize("sweeper_is_first", [True, False])
def test_a_session_expires_just_as_3d_secure_is_passed(shop, sandbox, clock, sweeper_is_first):
    session = shop.pay(gift(), card("card_3ds"), expires_in=60)
    drain()
    sandbox.books.pass_challenge(shop.reload(session)["next_action"]["url"])
    clock.shift(61)
    (poll,) = claim()
    held = calling.call(poll)
    if sweeper_is_first:
        counts = {"sessions expired": 1, "cancels queued": 1, "releases queued": 1}
        assert expiry.sweep(10) == counts
    recording.record([held])
    drain()

    assert statuses(shop.reload(session)) == ["EXPIRED", "CANCELED", "RELEASED"]
    assert_nothing_taken(sandbox)


def test_an_abandoned_challenge_shows_the_gift_as_owed_until_it_is_back(shop, sandbox, clock):
    session = shop.pay(gift(), card("card_3ds"))
    drain()
    sandbox.faults.add("error", on="cancel", times=2)
    sandbox.faults.add("drop_after", on="cancel")
    clock.shift(timedelta(minutes=31))
    expiry.sweep(10)
    drain()
    assert shop.reload(session)["amount_to_return"] == 3000

    drain_with_retries(clock)

    assert shop.reload(session)["amount_to_return"] == 0
    assert len(sandbox.books.operations("cancel")) == 1
    assert shop.event_types().count("session.funds_returned") == 1
    assert_nothing_taken(sandbox)


def test_an_overdue_session_takes_no_more_even_before_the_sweeper_comes(shop, clock):
    path = f"/v1/sessions/{shop.session(card(), expires_in=1)['id']}"
    clock.shift(2)
    assert shop.refused("POST", f"{path}/submit") == (409, "expired")
    assert shop.refused("POST", f"{path}/legs", gift()) == (409, "expired")


def test_the_sweeper_works_in_batches(shop, clock):
    for _ in range(3):
        shop.session(expires_in=1)
    shop.session(expires_in=60)
    clock.shift(2)
    assert [expiry.sweep(2)["sessions expired"] for _ in range(3)] == [2, 1, 0]


@pytest.fixture
def refused_undo(shop):
    session = shop.pay(gift("gift_undo_declined_3000"), card("card_decline"))
    drain()
    assert shop.reload(session)["status"] == "ROLLING_BACK"
    assert shop.event_types()[-1] == "session.return_failed"
    return session, Entry.objects.get(state=State.DEAD).key


def test_a_refused_undo_is_replayed_under_a_new_key(shop, sandbox, refused_undo):
    session, key = refused_undo
    with units.begin("staff:test") as unit:
        assert dead_letters.replay(unit, key, reason="The issuer fixed it").key == f"{key}:2"
    drain()

    assert shop.reload(session)["status"] == "FAILED"
    assert_nothing_taken(sandbox)


def test_a_refused_undo_can_be_repaid_by_hand(shop, sandbox, refused_undo):
    session, key = refused_undo
    with units.begin("staff:test") as unit:
        resolutions.repay(unit, key, reference="bank transfer 17", reason="Paid by transfer")
    drain()

    assert (shop.reload(session)["status"], sandbox.books.sent("cancel")) == ("FAILED", 1)
    assert not Entry.objects.filter(due_at__isnull=False).exists()


def test_an_undo_that_the_bank_takes_back_is_owed_again(shop, sandbox, clock):
    session = shop.pay(card("card_ok", amount=2000), card("card_capture_declined"))
    drain()
    sandbox.books.take_back(sandbox.books.operations("refund")[0].key)
    clock.shift(timedelta(days=1))
    drain()

    session = shop.reload(session)
    assert statuses(session) == ["FAILED", "CANCELING", "RELEASED"]
    assert session["amount_to_return"] == sandbox.books.taken() == 2000
    assert Entry.objects.get(state=State.DEAD).cause == "refused"
