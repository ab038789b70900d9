"""How much a gift card with no stated amount pays."""

import pytest

from outbox.models import Entry
from tests.checkout.shopper import Shopper
from tests.support.driving import drain, drain_with_retries
from tests.support.shop import card, gift


@pytest.fixture
def picky(bare_shop, sandbox):
    """A shop whose card provider takes at least €0.50."""
    bare_shop.add_provider("gifts", "gift_card", sandbox.settings)
    bare_shop.add_provider("cards", "card", {**sandbox.settings, "minimum_amount": {"EUR": 50}})
    return bare_shop


def paid(session):
    return [leg["amount"] for leg in session["legs"] if not leg["removed"]]


@pytest.mark.parametrize("cards", [[], [card()]], ids=["alone", "with a card"])
@pytest.mark.parametrize("balances", [(970, 30), (30, 970), (970, 20, 10), (960, 960, 40)])
def test_gift_cards_that_cover_the_total_pay_it(picky, sandbox, balances, cards):
    session = picky.pay(*(gift(f"gift_{n}") for n in balances), *cards, amount=1000)
    drain()

    session = picky.reload(session)
    assert (session["status"], paid(session)) == ("COMPLETED", list(dict.fromkeys(balances)))
    assert (sandbox.books.taken(), sandbox.books.sent("authorize")) == (1000, 0)


def test_gift_cards_that_fall_short_leave_the_cards_minimum(picky, sandbox):
    session = picky.pay(gift("gift_970"), gift("gift_29"), card(), amount=1000)
    drain()
    assert paid(picky.reload(session)) == [950, 50]


def test_a_gift_card_that_was_held_back_pays_more_when_the_next_can_finish(picky, sandbox):
    path = f"/v1/sessions/{picky.session(gift('gift_970'), amount=1000)['id']}"
    drain()
    picky.post(f"{path}/legs", gift("gift_30"))
    picky.post(f"{path}/submit")
    drain()

    assert (picky.get(path)["status"], paid(picky.get(path))) == ("COMPLETED", [950, 30, 20])
    assert (sandbox.books.taken("gift_970"), sandbox.books.taken()) == (970, 1000)


def test_a_declined_last_gift_card_leaves_the_cards_minimum(picky, sandbox):
    path = f"/v1/sessions/{picky.session(gift('gift_970'), amount=1000)['id']}"
    drain()
    picky.post(f"{path}/legs", gift("gift_decline_30"))
    drain()
    assert (paid(picky.get(path)), sandbox.books.taken()) == ([950], 950)


@pytest.mark.parametrize(
    ("amount", "balances"), [(1000, (970, 30)), (1000, (970, 20, 10)), (50, (20, 19, 11))]
)
def test_gift_cards_typed_one_by_one_pay_the_total(picky, sandbox, amount, balances):
    shopper = Shopper(picky.session(amount=amount, checkout={}))
    for balance in balances:
        shopper.add(f"gift_{balance}")
    assert "Payment complete" in shopper.press("pay").text
    assert [sandbox.books.taken(f"gift_{n}") for n in balances] == list(balances)


@pytest.mark.parametrize("again", [gift("gift_5000"), gift("gift_5000", amount=5000)])
def test_a_gift_card_added_again_waits_for_its_money_to_come_back(shop, sandbox, clock, again):
    session = shop.session(gift("gift_5000", amount=3000))
    path = f"/v1/sessions/{session['id']}"
    drain()
    sandbox.faults.add("error", on="cancel")
    shop.ok("DELETE", f"{path}/legs/{session['legs'][0]['id']}")
    shop.post(f"{path}/legs", again)
    shop.post(f"{path}/legs", gift("gift_700", amount=700))
    drain()
    assert sandbox.books.taken() == 3700

    clock.shift(60)
    drain()
    assert (paid(shop.get(path)), sandbox.books.taken()) == ([5000, 700], 5700)


def test_a_house_card_is_known_however_it_is_spelled(bare_shop):
    code = bare_shop.post("/v1/gift-cards", {"amount": 5000, "currency": "EUR"})["code"]
    session = bare_shop.session(gift(code, amount=3000))
    path = f"/v1/sessions/{session['id']}"
    drain()
    bare_shop.ok("DELETE", f"{path}/legs/{session['legs'][0]['id']}")
    bare_shop.post(f"{path}/legs", gift(code.lower().replace("-", ".").replace("0", "o")))
    assert not Entry.objects.filter(action="CHECK_BALANCE").exists()
    drain()
    assert paid(bare_shop.get(path)) == [5000]


def test_a_gift_card_does_not_wait_for_a_debit_that_was_withdrawn(shop, sandbox):
    session = shop.session(gift("gift_5000", amount=3000), gift("gift_5000"))
    shop.ok("DELETE", f"/v1/sessions/{session['id']}/legs/{session['legs'][0]['id']}")
    drain()
    assert paid(shop.reload(session)) == [5000]


@pytest.mark.parametrize("typed", [False, True], ids=["API", "checkout"])
def test_a_gift_card_waits_for_what_another_session_is_giving_back(shop, sandbox, clock, typed):
    first = shop.session(gift("gift_5000"))
    drain()
    sandbox.faults.add("error", on="cancel")
    shop.post(f"/v1/sessions/{first['id']}/cancel")
    second = shop.session(*[] if typed else [gift("gift_5000")], checkout={})
    if typed:
        Shopper(second).add("gift_5000")
    stranger = shop.session(gift("gift_700_5000"))
    drain()
    assert paid(shop.reload(stranger)) == [700]

    drain_with_retries(clock)
    assert (paid(shop.reload(second)), sandbox.books.taken("gift_5000")) == ([5000], 5000)


def test_a_return_that_was_refused_does_not_block_the_card_in_other_sessions(shop):
    first = shop.session(gift("gift_undo_declined_5000", amount=3000))
    drain()
    shop.post(f"/v1/sessions/{first['id']}/cancel")
    drain()
    second = shop.session(gift("gift_undo_declined_5000"))
    drain()
    assert paid(shop.reload(second)) == [2000]
