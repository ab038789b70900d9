"""What the page says while a provider does not answer, and how soon it goes on afterwards."""

import pytest
from django.db import OperationalError

from outbox import entries
from outbox.db import units
from payments.sessions import loading
from tests.support.driving import claim, drain

UNREACHABLE = "provider cannot be reached just now. We keep trying."
GIFT_IS_KEPT = "The €30.00 paid by gift card is kept for this payment."


@pytest.fixture
def wait(clock):
    def for_seconds(seconds):
        for _ in range(0, seconds, 10):
            clock.shift(10)
            drain()

    return for_seconds


def cut(sandbox):
    sandbox.faults.add("error", times=1000)


def test_pay_during_an_outage_goes_on_seconds_after_it(shopper, sandbox, wait):
    shopper.add("gift_3000")
    cut(sandbox)
    onward = shopper.send(shopper.look().form("pay"))
    drain()
    assert "usually takes a few seconds" in shopper.look(onward).text

    wait(120)
    page = shopper.look(onward)
    assert (UNREACHABLE in page.text, GIFT_IS_KEPT in page.text) == (True, True)
    assert "a few seconds" not in page.text
    assert sandbox.books.taken() == 3000

    sandbox.faults.clear()
    wait(10)
    assert shopper.look(onward).refresh.startswith(f"0; url={sandbox.url}")


def test_a_provider_that_hangs_is_told_of_before_the_call_times_out(shopper, clock):
    shopper.add("gift_3000")
    onward = shopper.send(shopper.look().form("pay"))
    claim()
    clock.shift(6)

    page = shopper.look(onward)
    assert (UNREACHABLE in page.text, GIFT_IS_KEPT in page.text) == (True, True)


def test_a_challenge_passed_during_an_outage_is_waited_for(shopper, sandbox, wait):
    shopper.add("gift_3000")
    card_page = shopper.press("pay").link("continue")
    sandbox.books.choose_card(card_page, "card_3ds")
    sandbox.books.pass_challenge(card_page)
    cut(sandbox)
    shopper.come_back()
    drain()
    assert "Checking with your bank" in shopper.look().text

    wait(60)
    page = shopper.look()
    assert ("Waiting for your bank" in page.text, UNREACHABLE in page.text) == (True, True)
    assert (page.link("continue"), page.link("back")) == (None, None)

    sandbox.faults.clear()
    wait(10)
    assert "Payment complete" in shopper.look().text
    assert sandbox.books.taken() == 10000


def test_leaving_the_card_page_during_an_outage(shopper, sandbox, wait):
    shopper.press("pay")
    cut(sandbox)
    wait(60)
    shopper.press("change")
    wait(120)
    assert UNREACHABLE in shopper.look().text
    sandbox.faults.clear()
    wait(10)
    assert "Pay €100.00 by card" in shopper.look().text


@pytest.mark.parametrize("again", [False, True], ids=["debit", "repayment"])
def test_a_gift_card_that_waits_for_its_provider_says_so(shopper, sandbox, wait, again):
    if again:
        shopper.send(shopper.add("gift_3000").form("remove"))
    shopper.send(shopper.look().form("add"), number="gift_3000")
    cut(sandbox)
    wait(120)
    assert f"gift card {UNREACHABLE} You can wait, or remove" in shopper.look().text
    sandbox.faults.clear()
    wait(10)
    assert "Pay €70.00 by card" in shopper.look().text


def test_a_paused_provider_is_not_said_to_take_a_few_seconds(shop, shopper, wait):
    with units.begin("staff:ana") as unit:
        entries.pause(unit, shop.providers["cards"].id, reason="Maintenance")
    shopper.press("pay")
    wait(20)
    assert "This is taking longer than usual." in shopper.look().text


def test_time_spent_on_the_card_page_is_no_delay(shopper, wait):
    shopper.press("pay")
    wait(60)
    assert "usually takes a few seconds" in shopper.come_back().text


def test_the_page_reloads_itself_while_the_database_is_away(shopper, monkeypatch):
    def away(*_):
        raise OperationalError

    monkeypatch.setattr(loading, "for_shopper", away)
    for page in (shopper.look(), shopper.come_back()):
        assert (page.response.status_code, page.refresh) == (503, "5")
        assert "cannot be shown just now" in page.text
