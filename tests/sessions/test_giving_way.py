"""Money on its way back, whose request was lost, gives way to a dispute that covers it."""

from datetime import timedelta

import pytest

from outbox import dead_letters
from outbox.db import units
from outbox.models import Entry, State
from payments.sessions.models import RefundPart
from tests.chaos import aftermath
from tests.support.driving import drain, drain_with_retries
from tests.support.operating import breaches
from tests.support.outside import key_of
from tests.support.shop import card, gift
from tests.support.staff import Staff, words


def lose_it(sandbox, clock, call, *, for_good):
    sandbox.faults.add("drop_before", on=call)
    sandbox.faults.add("error", on="look_up", times=1000)
    drain_with_retries(clock) if for_good else drain()


def go_on(sandbox, clock):
    sandbox.faults.clear()
    clock.shift(timedelta(days=1))
    for entry in Entry.objects.filter(state=State.DEAD):
        with units.begin("staff") as unit:
            dead_letters.replay(unit, entry.key, reason="The provider is back")
    drain_with_retries(clock)
    assert (breaches(), Entry.objects.filter(state=State.DEAD).count()) == ([], 0)


@pytest.fixture
def canceled(shop):
    session = shop.session(gift())
    drain()
    return shop.post(f"/v1/sessions/{session['id']}/cancel")


@pytest.mark.parametrize("is_dead", [False, True])
@pytest.mark.parametrize("disputed", [3000, 1000])
def test_an_undo_gives_back_only_the_rest(shop, sandbox, clock, hear, canceled, disputed, is_dead):
    lose_it(sandbox, clock, "cancel", for_good=is_dead)
    sandbox.books.outside.dispute(key_of(canceled), disputed)
    hear(canceled)
    go_on(sandbox, clock)

    session = shop.reload(canceled)
    assert sandbox.books.taken() == disputed
    assert (session["amount_overpaid"], session["amount_to_return"]) == (0, 0)


def test_nothing_replaces_it_while_it_may_still_arrive(shop, sandbox, clock, hear, canceled):
    lose_it(sandbox, clock, "cancel", for_good=False)
    dispute = sandbox.books.outside.dispute(key_of(canceled), 1000)
    hear(canceled)
    sandbox.faults.clear()
    clock.shift(timedelta(hours=12))
    drain()
    assert sandbox.books.taken() == 3000

    sandbox.books.outside.update_dispute(dispute.reference, "won")
    hear(canceled)
    clock.shift(timedelta(hours=1))
    drain()
    assert (sandbox.books.taken(), shop.reload(canceled)["amount_to_return"]) == (0, 0)


@pytest.mark.parametrize(("leg", "disputed"), [(1, 7000), (0, 9000)])
def test_a_refund_fails_and_is_owed_if_the_dispute_is_won(
    shop, sandbox, clock, hear, leg, disputed
):
    paid = shop.pay(gift(), card())
    drain()
    terms = {"amount": 5000, "allocation": "card_first"}
    refund = shop.post(f"/v1/sessions/{paid['id']}/refunds", terms)
    lose_it(sandbox, clock, "refund", for_good=True)
    dispute = sandbox.books.outside.dispute(key_of(paid, leg), disputed)
    hear(paid, leg)
    go_on(sandbox, clock)

    assert (sandbox.books.refunded(), shop.reload(paid)["amount_overpaid"]) == (0, 0)
    assert shop.reload(refund)["parts"][0]["failure_code"] == "amount_too_large"
    sandbox.books.outside.update_dispute(dispute.reference, "won")
    hear(paid, leg)
    assert RefundPart.objects.get().amount_owed == 5000


def test_replay_does_not_promise_that_nothing_is_sent(shop, sandbox, clock, hear, canceled):
    lose_it(sandbox, clock, "cancel", for_good=True)
    sandbox.books.outside.dispute(key_of(canceled), 1000)
    hear(canceled)
    preview = words(Staff("sam", "support").ask("replay", Entry.objects.get(state=State.DEAD).key))
    go_on(sandbox, clock)
    assert sandbox.books.refunded() == 2000
    assert "Nothing is sent" not in preview
    assert "is sent in its place" in preview


def test_chaos_can_skip_the_day_that_it_waits(shop, sandbox, clock, hear, canceled):
    lose_it(sandbox, clock, "cancel", for_good=False)
    sandbox.books.outside.dispute(key_of(canceled), 1000)
    hear(canceled)
    sandbox.faults.clear()
    clock.shift(60)
    drain()
    assert sandbox.books.refunded() == 0

    aftermath.let_a_day_pass()
    drain()

    assert sandbox.books.refunded() == 2000
