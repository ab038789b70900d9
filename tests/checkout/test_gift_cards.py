"""Gift card numbers as shoppers type them, and what the page will not do with them."""

import logging

import pytest

from payments.checkout import numbers
from payments.providers.contract import Balance
from payments.providers.drivers.connector import Connector
from tests.checkout.shopper import Shopper
from tests.support.driving import drain
from tests.support.shop import card, gift


@pytest.mark.parametrize(
    "typed", [" gift_3000\n", "gift_30 00", "gi-ft_30-00", "GIFT_3000", "ｇift_３０００\u200b"]
)
def test_a_number_works_however_it_is_typed(shopper, sandbox, typed):
    page = shopper.add(typed)
    assert "Pay €70.00 by card" in page.text
    assert sandbox.books.taken("gift_3000") == 3000


@pytest.mark.parametrize(
    ("known", "typed"),
    [
        ("6006491234", "6006 4912-34"),
        ("6006491234", "6006–4912\u00a034"),
        ("ABCD-EFGH", "abcd efgh"),
        ("ABCDEFGH", "abcd - efgh"),
        ("aB_c-D", "aB_c-D"),
    ],
)
def test_the_providers_own_spelling_is_among_those_tried(known, typed):
    assert known in numbers.spellings(numbers.clean(typed))


def test_a_number_that_could_be_two_cards_takes_from_neither(shop, shopper, monkeypatch):
    cards = {"ABCD1234": Balance(1000, "EUR"), "abcd1234": Balance(2000, "EUR")}
    monkeypatch.setattr(Connector, "balance", lambda _, token: cards.get(token))
    assert "exactly as it is printed" in shopper.add("Abcd1234").text
    assert shop.reload(shopper.session)["legs"] == []


@pytest.mark.parametrize(
    ("typed", "sentence"),
    [
        (" - ", "Enter the number on your gift card."),
        ("6006 4912", "We could not find that gift card."),
        ("<b>\0'", "We could not find that gift card."),
        ("gift_3000" + "0" * 200, "We could not find that gift card."),
        ("gift_0", "There is nothing left on that gift card."),
        ("gift_3000_USD", "That gift card is in another currency"),
        ("gift_decline_3000", "That gift card was declined. Nothing was taken from it."),
    ],
)
def test_a_card_that_does_not_work_gets_a_sentence(shopper, sandbox, typed, sentence):
    page = shopper.add(typed)
    assert sentence in page.text
    assert 'aria-describedby="about-number" aria-invalid="true" autofocus' in page.html
    assert "Pay €100.00 by card" in page.text
    assert sandbox.books.taken() == 0


def test_a_provider_that_is_down_is_not_called_a_wrong_number(shopper, sandbox):
    sandbox.faults.add("error", on="balance")
    page = shopper.add("gift_30 00")
    assert ("cannot be checked just now" in page.text, page.typed) == (True, "gift_30 00")
    assert page.response.status_code == 503
    assert "Pay €70.00" in shopper.add("gift_3000").text


def test_the_same_card_is_not_added_twice_in_another_spelling(shop, shopper):
    shopper.add("gift_3000")
    assert "That gift card is on this payment" in shopper.add("GIFT_30-00").text
    assert len(shop.reload(shopper.session)["legs"]) == 1


def test_a_gift_card_that_hangs_can_be_removed(shopper):
    page = shopper.add("gift_pending_3000")
    assert ("Applying your gift card" in page.text, page.forms("pay")) == (True, [])
    page = shopper.press("remove")
    assert "Anything taken will be given back" in page.text
    assert "Pay €100.00 by card" in page.text


def test_gift_cards_always_leave_room_for_a_card(shopper, sandbox):
    form = shopper.look().form("add")
    onward = [shopper.send(form, number=f"gift_100_{n}") for n in range(10)]
    drain()
    assert "No more gift cards" in shopper.look(onward[-1]).text
    assert "Payment complete" in shopper.pay(sandbox).text
    assert sandbox.books.taken("card_ok") == 9100


def test_a_number_is_shown_only_to_whoever_must_correct_it(shopper, caplog):
    caplog.set_level(logging.DEBUG)
    onward = shopper.send(shopper.look().form("add"), number="gift_3000_SECRET0001")
    drain()
    refused = shopper.add('SECRET"><i>')
    assert (refused.typed, "<i>" in refused.html) == ('SECRET"><i>', False)
    assert "SECRET" not in onward + shopper.look(onward).html + caplog.text


def test_a_number_that_was_typed_and_not_applied_is_applied_by_pay(shopper, sandbox):
    page = shopper.press("pay", number="gift_3000")
    assert "we took that first" in page.text
    assert "Pay €70.00 by card" in page.text

    page = shopper.press("pay", number="6006 4912")
    assert "could not find that gift card" in page.text
    assert "To pay without this gift card, clear its number." in page.text
    assert (sandbox.books.taken(), sandbox.books.sent("authorize")) == (3000, 0)
    assert shopper.press("pay", number=" ").link("continue")


def test_a_gift_card_declined_after_another_was_added_says_so(shopper):
    shopper.send(shopper.look().form("add"), number="gift_decline_1111")
    assert "ending in 1111 That gift card was declined." in shopper.add("gift_3000").text


def test_a_gift_card_that_turns_out_not_to_be_needed_says_so(shopper):
    shopper.send(shopper.look().form("add"), number="gift_10000")
    assert "already covered, so that gift card was not used" in shopper.add("gift_3000").text


def test_a_partly_used_card_pays_more_when_another_is_removed(shopper, sandbox):
    shopper.add("gift_6000")
    remove = shopper.add("gift_7000").form("remove")
    for _ in range(2):
        page = shopper.press("remove", remove)
    assert "ending in 7000 €70.00 Taken from its balance" in page.text
    assert ("Pay €30.00 by card" in page.text, len(page.forms("remove"))) == (True, 1)
    assert (sandbox.books.taken("gift_7000"), sandbox.books.taken()) == (7000, 7000)

    assert "Pay €100.00 by card" in shopper.press("remove").text
    assert sandbox.books.taken() == 0


def test_a_card_that_the_shop_used_in_part_can_be_typed_to_pay_more(visit, sandbox):
    shopper = visit(gift("gift_5000", amount=2000))
    drain()
    assert "ending in 5000 €50.00 Taken" in shopper.add("gift_5000").text
    assert sandbox.books.taken() == 5000


def test_a_shopper_cannot_remove_the_shops_card_or_anothers_gift_card(shop, visit):
    theirs = visit().add("gift_3000").form("remove")
    shopper = visit(card(amount=2000))
    assert not shopper.look().forms("remove")
    for leg in (shopper.session["legs"][0]["id"], theirs["leg"], "\0"):
        shopper.press("remove", theirs, leg=leg)
    assert [s["amount_remaining"] for s in shop.get("/v1/sessions")["results"]] == [8000, 7000]


def test_a_house_gift_card_works_but_a_wallet_does_not(bare_shop):
    account = bare_shop.post("/v1/accounts", {"owner": "alice", "currency": "EUR"})
    money = {"amount": 10000, "currency": "EUR"}
    bare_shop.post("/v1/intents", {"channel": "TOP_UP", "to_account": account["id"], **money})
    code = bare_shop.post("/v1/gift-cards", money)["code"]
    shopper = Shopper(bare_shop.session(checkout={}))

    assert "could not find that gift card" in shopper.add(account["id"]).text
    shopper.add(code.lower().replace("-", " "))
    assert "Payment complete" in shopper.press("pay").text
    assert bare_shop.get(f"/v1/accounts/{account['id']}")["balance"] == 10000
