from concurrent.futures import ThreadPoolExecutor

import pytest

from payments.sandbox.records import BadRequest, Totals


def test_a_split_payment_and_its_refund_add_up(books, shop):
    shop.open("debit", "gift_3000", 3000)
    hold = shop.open("authorize", "card_ok", 7000)
    assert books.totals() == Totals(taken=3000, held=7000)
    capture = shop.follow("capture", hold, 6000)
    shop.follow("refund", capture, 500)
    assert books.totals("card_ok") == Totals(taken=5500, refunded=500)
    assert (books.taken(), books.balance("gift_3000"), books.unfinished()) == (8500, 0, [])


def test_a_known_key_performs_nothing(books, shop):
    debit = shop.open("debit", "gift_3000")
    terms = {name: debit[name] for name in ("key", "reference", "amount", "currency")}
    assert books.perform(debit) == {"status": "succeeded", **terms}
    assert (books.taken(), books.sent(debit["key"]), books.violations) == (1000, 2, [])


def test_a_known_key_with_other_parameters_is_a_violation(books, shop):
    books.perform(shop.open("debit", "gift_3000") | {"amount": 5})
    assert books.taken() == 1000
    assert books.violations == ["key:1: sent again with other parameters"]


@pytest.mark.parametrize("way", ["forgotten", "never kept"])
def test_a_key_that_is_not_remembered_takes_the_money_again(books, shop, way):
    debit = shop.open("debit", "gift_3000")
    if way == "forgotten":
        books.forget_keys()
    else:
        books.deduplicate = False
    books.perform(debit)
    assert (books.taken(), len(books.violations)) == (2000, 1)
    assert books.look_up(debit["key"])["reference"] == debit["reference"]


@pytest.mark.parametrize(
    ("opening", "before", "last", "change", "code"),
    [
        ("debit", [("refund", 600)], "refund", {"amount": 401}, "amount_too_large"),
        ("debit", [("refund", 1)], "cancel", {}, "already_refunded"),
        ("debit", [("cancel", None)], "cancel", {}, "already_canceled"),
        ("debit", [("cancel", None)], "refund", {}, "already_canceled"),
        ("debit", [], "cancel", {"amount": 1}, "amount_mismatch"),
        ("debit", [], "refund", {"currency": "USD"}, "currency_mismatch"),
        ("debit", [], "refund", {"original_reference": "x"}, "wrong_reference"),
        ("debit", [], "refund", {"original_key": "x"}, "unknown_original"),
        ("authorize", [], "refund", {}, "unknown_original"),
        ("authorize", [], "capture", {"amount": 1001}, "amount_too_large"),
        ("authorize", [("capture", 1)], "capture", {"amount": 1}, "already_captured"),
        ("authorize", [("capture", None)], "release", {}, "already_captured"),
        ("authorize", [("release", None)], "capture", {}, "already_released"),
    ],
)
def test_a_callers_mistake_is_refused_and_recorded(
    books, shop, opening, before, last, change, code
):
    original = shop.open(opening, "gift_3000" if opening == "debit" else "card_ok")
    for type, amount in before:
        assert shop.follow(type, original, amount)["status"] == "succeeded"
    totals = books.totals()
    answer = shop.follow(last, original, **change)
    assert (answer["status"], answer["code"], books.totals()) == ("declined", code, totals)
    assert len(books.violations) == 1


def test_an_open_challenge_cannot_be_captured_and_ends_when_released(books, shop):
    challenge = shop.open("authorize", "card_3ds")
    assert shop.follow("capture", challenge)["status"] == "declined"
    assert shop.follow("release", challenge)["status"] == "succeeded"
    with pytest.raises(BadRequest, match="not an open challenge"):
        books.pass_challenge(challenge["key"])
    assert (books.look_up(challenge["key"])["status"], books.held()) == ("declined", 0)


def test_racing_debits_never_overdraw_a_gift_card(books):
    debit = {"type": "debit", "token": "gift_500", "amount": 1, "currency": "EUR"}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: books.perform(debit | {"key": str(n // 2)}), range(2000)))
    assert (books.taken(), len(books.operations()), books.violations) == (500, 1000, [])


def test_a_pending_refund_is_judged_again_when_it_settles(books, shop):
    debit = shop.open("debit", "gift_3000")
    books.leave_next_pending("refund")
    waiting = shop.follow("refund", debit)
    shop.follow("refund", debit)
    books.settle(waiting["key"])
    assert (books.refunded(), len(books.violations)) == (1000, 1)


def test_a_cancel_that_is_taken_back_can_be_made_again(books, shop):
    debit = shop.open("debit", "gift_3000")
    books.take_back(shop.follow("cancel", debit)["key"])
    assert books.taken() == 1000
    shop.follow("cancel", debit)
    assert books.taken() == 0


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("amount", amount) for amount in (0, 1.5, "5", True)],
        ("type", "sale"),
        ("type", []),
        ("key", ""),
        ("token", None),
        ("return_url", "javascript:x"),
    ],
)
def test_a_malformed_operation_is_refused_by_name(books, field, value):
    debit = {"key": "k", "type": "debit", "token": "gift_9", "amount": 1, "currency": "EUR"}
    with pytest.raises(BadRequest, match=field):
        books.perform(debit | {field: value})
    assert books.operations() == []
