"""A shopper who reaches the card provider's page, and wants to pay another way."""

import pytest

from tests.support.driving import drain
from tests.support.operating import breaches, run


def at_card_page(shopper):
    """The provider's address, and the form that leaves it."""
    return shopper.press("pay").link("continue"), shopper.look().form("change")


def test_paying_again_waits_until_the_first_authorization_has_ended(shop, shopper, sandbox):
    shopper.add("gift_3000")
    _, change = at_card_page(shopper)

    page = shopper.look(shopper.send(change))
    assert ("Closing the card page" in page.text, page.forms("pay")) == (True, [])
    shopper.send({"do": "pay", "amount": 7000, "attempt": 2})
    assert len(shop.reload(shopper.session)["legs"]) == 2
    drain()

    assert sandbox.books.unfinished() == []
    assert "declined" not in shopper.add("gift_2000").text
    assert "Payment complete" in shopper.pay(sandbox).text
    assert (sandbox.books.taken("card_ok"), sandbox.books.taken()) == (5000, 10000)
    assert "session.attempt_failed" not in shop.event_types()
    assert breaches() == []


def test_a_card_page_finished_in_another_tab_is_released_and_never_charged(shopper, sandbox):
    card_page, change = at_card_page(shopper)
    shopper.send(change)
    sandbox.books.choose_card(card_page, "card_ok")
    assert sandbox.books.held() == 10000
    shopper.come_back()
    drain()

    shopper.add("gift_10000")
    assert "Payment complete" in shopper.press("pay").text
    assert (sandbox.books.taken(), sandbox.books.held()) == (10000, 0)
    assert sandbox.books.sent("capture") == 0


def test_it_is_too_late_once_the_card_is_known_to_be_approved(shopper, sandbox):
    card_page, change = at_card_page(shopper)
    sandbox.books.choose_card(card_page, "card_ok")
    shopper.come_back()
    drain()
    assert "Payment complete" in shopper.press("change", change).text
    assert sandbox.books.taken() == 10000


def test_an_old_form_does_not_end_a_later_attempt(shopper):
    _, old = at_card_page(shopper)
    shopper.press("change", old)
    card_page, _ = at_card_page(shopper)
    assert shopper.press("change", old).link("continue") == card_page


def test_leaving_costs_no_attempt(visit, sandbox):
    shopper = visit(max_attempts=2)
    for _ in range(2):
        shopper.press("change", at_card_page(shopper)[1])
    assert "You can try one more time" in shopper.pay(sandbox, "card_decline").text
    assert "did not go through" in shopper.pay(sandbox, "card_decline").text


def test_it_cannot_be_done_for_ever(shopper, sandbox):
    for _ in range(7):
        shopper.press("change", at_card_page(shopper)[1])
    card_page = shopper.press("pay").link("continue")

    assert not shopper.look().forms("change")
    assert shopper.press("change", {"do": "change", "attempt": 8}).link("continue") == card_page
    assert len(sandbox.books.operations("authorize")) == 8


@pytest.mark.parametrize("case", ["before the page", "on the page", "shown as declined"])
def test_a_restored_backup_keeps_the_gift_card_of_a_shopper_who_may_have_paid_another_way(
    shop, visit, sandbox, back_up, case
):
    shopper = visit(max_attempts=1)
    shopper.send(shopper.add("gift_3000").form("pay"))
    if case != "before the page":
        drain()
    restore = back_up()
    drain()
    if case == "shown as declined":
        sandbox.books.choose_card(shopper.look().link("continue"), "card_decline")
    shopper.press("change")
    assert "Payment complete" in shopper.pay(sandbox).text
    restore()

    recovered = run("recover", "--rate", "10000")
    run("recover", "--resume")
    drain()

    assert "is being checked, so that cannot be done" in shopper.press("cancel").text
    assert "may have been paid with tenders that were added" in recovered.output
    assert (shop.reload(shopper.session)["status"], sandbox.books.taken()) == ("COLLECTING", 10000)
