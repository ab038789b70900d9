"""Holds, captures and releases whose news comes late or in an odd order."""

from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

from outbox import dead_letters
from outbox.db import units
from outbox.models import Entry, State
from outbox.worker import calling, recording
from payments.base.failures import Failure
from payments.providers import resolutions, results
from payments.providers.models import Discrepancy
from payments.sessions import expiry
from tests.support.driving import claim, drain, drain_with_retries
from tests.support.operating import breaches
from tests.support.outside import key_of
from tests.support.parcels import Order, books
from tests.support.shop import card, gift


def unreadable():
    return patch("payments.sessions.outside.reads.is_readable", lambda leg: False)


def replay():
    with units.begin("staff") as unit:
        dead_letters.replay(unit, Entry.objects.get(state=State.DEAD).key, reason="Try again")
    drain()


def test_a_replayed_release_of_a_challenge_can_be_replayed_again(shop, sandbox, hear):
    session = shop.pay(card("card_3ds"))
    drain()
    sandbox.books.decline_next("release")
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    sandbox.books.pass_challenge(key_of(session))
    sandbox.books.outside.capture(key_of(session))
    with unreadable():
        replay()
        replay()
    assert hear(session)["amount_to_return"] == 0
    assert books(sandbox) == (0, 0)


def test_a_hold_that_has_lapsed_authorizes_nothing(shop, sandbox, hear, clock):
    cards = card("card_short_hold", amount=4000), card("card_3ds", amount=6000)
    session = shop.pay(*cards, capture="manual", expires_in=86400)
    drain()
    clock.shift(timedelta(hours=2))
    sandbox.books.pass_challenge(key_of(session))
    session = hear(session)
    assert "session.authorized" not in shop.event_types()
    assert (session["status"], session["failure_code"]) == ("FAILED", "hold_expired")
    assert books(sandbox) == (0, 0)


def test_a_hold_that_was_captured_sets_no_deadline(shop, sandbox, hear, clock):
    cards = card("card_short_hold", amount=4000), card("card_3ds", amount=6000)
    session = shop.pay(*cards, capture="manual", expires_in=86400)
    drain()
    sandbox.books.outside.capture(key_of(session, 0))
    hear(session, 0)
    clock.shift(timedelta(hours=2))
    sandbox.books.pass_challenge(key_of(session))
    hear(session)
    expiry.sweep(10)
    assert shop.reload(session)["status"] == "AUTHORIZED"


def test_the_rest_of_a_hold_that_was_repaid_in_the_dashboard_is_no_refund(shop, sandbox, hear):
    order = Order(shop, card())
    order.ship(1000)
    rest = sandbox.books.outside.capture(key_of(order.session))
    with unreadable():
        order.ship(0, final=True)
    sandbox.books.outside.refund(rest.reference)
    with units.begin("staff:fay") as unit:
        key = Entry.objects.get(state=State.DEAD).key
        resolutions.repay(unit, key, reference="receipt 7", reason="In the dashboard")

    session = hear(order.session)
    totals = session["amount_refunded"], session["amount_overpaid"], session["amount_to_return"]
    assert (session["status"], totals) == ("COMPLETED", (0, 0, 0))
    assert (books(sandbox), Discrepancy.objects.count()) == ((1000, 0), 0)


def test_a_late_capture_after_an_outside_refund_keeps_the_status_true(shop, sandbox, hear):
    order = Order(shop, card())
    order.ship(3000)
    sandbox.books.decline_next("release")
    order.ship(0, final=True)
    sandbox.books.outside.refund(key_of(order.session), 1000)
    assert hear(order.session)["status"] == "PARTIALLY_REFUNDED"
    sandbox.books.outside.capture(key_of(order.session), 2000)
    session = hear(order.session)
    assert sandbox.books.taken() == session["amount_captured"] - session["amount_refunded"]


def test_a_capture_and_the_end_of_its_hold_that_are_seen_together(shop, sandbox, hear):
    session = Order(shop, card()).session
    sandbox.books.decline_next("release")
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    sandbox.books.outside.capture(key_of(session), 1000, final=False)
    sandbox.books.lapse(key_of(session))
    assert (hear(session)["amount_to_return"], books(sandbox)) == (0, (0, 0))
    assert not Entry.objects.filter(state=State.DEAD).exists()


def test_an_outside_capture_that_leaves_too_little_for_ours_counts(shop, sandbox):
    order = Order(shop, gift(), card())
    sandbox.books.outside.capture(key_of(order.session), 2000, final=False)
    session = order.ship(10000, final=True)
    assert (session["status"], books(sandbox)) == ("COMPLETED", (5000, 0))
    assert breaches() == []


def test_a_part_that_was_withdrawn_is_not_queued_again(shop, sandbox, hear):
    first = card("card_capture_declined", amount=2000)
    order = Order(shop, first, card(amount=3000), card(amount=5000))
    declined, unsent, _ = (f"capture:{leg['id']}" for leg in order.session["legs"])
    order.ask(10000, final=True)
    entry = Entry.objects.get(key=unsent)
    Entry.objects.filter(key=unsent).update(due_at=entry.due_at + timedelta(minutes=1))
    claims = {each.entry.key: each for each in claim()}
    recording.record([calling.call(claims.pop(declined))])
    sandbox.books.outside.capture(key_of(order.session, 0))
    hear(order.session, 0)
    assert not Entry.objects.filter(failures__gt=0).exists()

    recording.record([calling.call(each) for each in claims.values()])
    drain()
    assert (order.now["status"], books(sandbox), breaches()) == ("COMPLETED", (2000, 0), [])


def test_money_taken_without_a_hold_pays_beside_an_outside_capture(shop, sandbox):
    declining = card("card_capture_declined", amount=3000)
    order = Order(shop, card("card_ideal", amount=2000), card(amount=5000), declining)
    sandbox.books.outside.capture(key_of(order.session, 1), 1000)
    assert (order.ship(10000, final=True)["status"], books(sandbox)) == ("COMPLETED", (3000, 0))


def test_a_gift_card_is_sized_only_once_its_replayed_return_has_arrived(shop, sandbox, clock):
    first = shop.session(gift("gift_undo_declined_3000"))
    drain()
    shop.post(f"/v1/sessions/{first['id']}/cancel")
    drain()
    sandbox.faults.add("drop_before", on="cancel")
    replay()
    second = shop.pay(gift("gift_undo_declined_3000"), card())
    drain_with_retries(clock)
    assert [leg["amount"] for leg in shop.reload(second)["legs"]] == [3000, 7000]


def test_a_capture_that_is_too_large_for_no_outside_reason_keeps_its_code(shop, sandbox):
    order = Order(shop, card())
    sandbox.books.decline_next("capture")
    read = results.of

    def too_large(answer, entry, **facts):
        if entry.action == "CAPTURE_PSP":
            answer = replace(answer, failure=Failure.AMOUNT_TOO_LARGE, code="amount_too_large")
        return read(answer, entry, **facts)

    with patch.object(results, "of", too_large):
        session = order.ship(10000, final=True)
    assert (session["status"], session["failure_code"]) == ("FAILED", "amount_too_large")
