"""A provider stays silent for longer than the retries last."""

from datetime import timedelta

from outbox import dead_letters
from outbox.db import units
from outbox.models import Entry, State
from tests.support.driving import drain, drain_with_retries
from tests.support.shop import card, gift


def on_the_dead_letter(action):
    with units.begin("staff:test") as unit:
        action(unit, Entry.objects.get(state=State.DEAD).key, reason="A test")


def pass_days(clock, days):
    clock.shift(timedelta(days=days))
    drain()


def refund_in_full(shop, settings):
    settings.OUTBOX_RETRY_SCHEDULE = []
    session = shop.pay(card())
    drain()
    refund = shop.post(f"/v1/sessions/{session['id']}/refunds")
    drain()
    return refund


def test_discarding_a_balance_check_fails_its_leg_and_the_session_moves_on(
    shop, sandbox, clock, settings
):
    settings.OUTBOX_RETRY_SCHEDULE = []
    sandbox.faults.add("error", on="balance")
    session = shop.pay(gift(), card(), max_attempts=2)
    drain_with_retries(clock)
    on_the_dead_letter(dead_letters.discard)

    session = shop.reload(session)
    assert (session["status"], session["failure_code"]) == ("COLLECTING", "declined")
    assert [leg["status"] for leg in session["legs"]] == ["FAILED", "CANCELED"]


def test_a_refund_taken_back_is_noticed_though_the_last_look_fails(shop, sandbox, clock, settings):
    refund = refund_in_full(shop, settings)
    sandbox.books.take_back(sandbox.books.operations("refund")[0].key)
    sandbox.faults.add("error", on="look_up")
    pass_days(clock, 35)
    assert shop.reload(refund)["status"] == "SUCCEEDED"

    pass_days(clock, 1)
    assert shop.reload(refund)["status"] == "FAILED"


def test_a_provider_that_never_answers_again_is_not_asked_for_ever(shop, sandbox, clock, settings):
    refund_in_full(shop, settings)
    sandbox.faults.add("error", on="look_up")
    pass_days(clock, 70)

    assert not Entry.objects.filter(due_at__isnull=False).exists()


def test_checking_a_refused_undo_does_not_announce_it_again(shop):
    shop.pay(gift("gift_undo_declined_3000"), card("card_decline"))
    drain()
    on_the_dead_letter(dead_letters.check)
    drain()

    assert shop.event_types().count("session.return_failed") == 1
    assert Entry.objects.get(state=State.DEAD).due_at is None
