"""A short or mismatched answer that arrives after its session has moved on."""

import pytest

from outbox import dead_letters
from outbox.db import units
from outbox.models import Cause, Entry
from outbox.worker import calling, recording
from payments.sessions import expiry
from tests.support.driving import claim, drain
from tests.support.operating import breaches, run
from tests.support.shop import card, gift


def cancel(shop, session, clock):
    shop.post(f"/v1/sessions/{session['id']}/cancel")


def expire(shop, session, clock):
    clock.shift(31)
    expiry.sweep(10)


def pass_the_deadline(shop, session, clock):
    clock.shift(31)


def answer_after(ending, shop, leg, clock):
    session = shop.pay(leg, amount=3000, expires_in=30, capture="manual")
    reports = [calling.call(claimed) for claimed in claim()]
    ending(shop, session, clock)
    recording.record(reports)
    return session


def assert_all_is_given_back(shop, session, sandbox):
    drain()
    assert shop.reload(session)["amount_to_return"] == 0
    assert (sandbox.books.taken(), sandbox.books.held()) == (0, 0)
    assert (breaches(), run("reconcile", "--rate=10000", "--since=2020-01-01").error) == ([], "")


@pytest.mark.parametrize("ending", [cancel, expire, pass_the_deadline])
@pytest.mark.parametrize("leg", [gift("gift_partial", amount=3000), card("card_partial")])
def test_a_short_answer_is_undone_at_its_amount(shop, sandbox, clock, leg, ending):
    session = answer_after(ending, shop, leg, clock)
    assert shop.reload(session)["amount_to_return"] == 1500
    assert_all_is_given_back(shop, session, sandbox)


@pytest.mark.parametrize("ending", [cancel, expire])
@pytest.mark.parametrize("leg", [gift(amount=3000), card()])
def test_a_mismatch_stays_owed_until_it_is_cleared_up(
    shop, sandbox, clock, alter_answers, leg, ending
):
    alter_answers(currency="USD")
    session = answer_after(ending, shop, leg, clock)
    drain()
    assert (shop.reload(session)["amount_to_return"], breaches()) == (3000, [])

    alter_answers()
    with units.begin("support") as unit:
        dead_letters.check(unit, Entry.objects.get(cause=Cause.MISMATCH).key, reason="Fixed")
    assert_all_is_given_back(shop, session, sandbox)


@pytest.mark.parametrize("removed", [False, True])
def test_a_short_debit_before_the_submit_pays_nothing(shop, sandbox, removed):
    session = shop.session(gift("gift_partial", amount=3000))
    reports = [calling.call(claimed) for claimed in claim()]
    if removed:
        shop.ok("DELETE", f"/v1/sessions/{session['id']}/legs/{session['legs'][0]['id']}")
    recording.record(reports)

    assert shop.reload(session)["amount_remaining"] == 10000
    assert_all_is_given_back(shop, session, sandbox)


@pytest.mark.parametrize("wrong", [{"amount": 4000}, {"currency": "USD"}])
def test_a_look_up_that_leaves_out_what_differed_clears_nothing(shop, alter_answers, wrong):
    alter_answers(**wrong)
    session = shop.pay(gift(amount=3000), amount=3000)
    drain()
    alter_answers(**dict.fromkeys(wrong))
    with units.begin("support") as unit:
        dead_letters.check(unit, Entry.objects.get(cause=Cause.MISMATCH).key, reason="Again")
    drain()
    assert shop.reload(session)["status"] == "PROCESSING"
    assert Entry.objects.filter(cause=Cause.MISMATCH).exists()
