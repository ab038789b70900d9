from datetime import datetime

import pytest

from payments.sandbox.records import NoReply, Totals

OPENINGS = [("debit", "gift"), ("authorize", "card"), ("payout", "payout")]


@pytest.mark.parametrize(
    ("token", "amount", "currency"),
    [
        ("gift_3000", 3000, "EUR"),
        ("gift_0", 0, "EUR"),
        ("gift_3000_anything", 3000, "EUR"),
        ("gift_500_JPY_x", 500, "JPY"),
        ("gift_500_ABCD", 500, "EUR"),
        ("gift_lost_reply_70_USD", 70, "USD"),
        ("gift_undo_declined", 10000, "EUR"),
    ],
)
def test_a_gift_token_spells_its_balance(books, token, amount, currency):
    answer = books.check_balance(token)
    assert answer == {"status": "succeeded", "amount": amount, "currency": currency}


@pytest.mark.parametrize("token", ["gift_unknown", "GIFT_3000", "card_ok", "gift_", ""])
def test_any_other_token_is_an_unknown_gift_card(books, token):
    assert books.check_balance(token) == {"status": "not_found"}


@pytest.mark.parametrize(
    ("type", "token", "code"),
    [
        ("debit", "gift_999", "insufficient_funds"),
        ("debit", "gift_3000_USD", "currency_mismatch"),
        ("debit", "gift_decline", "card_declined"),
        ("debit", "card_ok", "unknown_card"),
        ("authorize", "card_decline_x", "card_declined"),
        ("authorize", "card_insufficient", "insufficient_funds"),
        ("payout", "payout_decline", "payout_declined"),
    ],
)
def test_an_ordinary_decline_moves_nothing_and_is_nobodys_mistake(books, shop, type, token, code):
    assert shop.open(type, token)["code"] == code
    assert (books.totals(), books.violations) == (Totals(), [])


@pytest.mark.parametrize(("type", "kind"), OPENINGS)
class TestEveryKindOfToken:
    def test_slow_succeeds_when_asked_again_or_after_a_while(self, books, shop, clock, type, kind):
        first, second = shop.open(type, f"{kind}_slow"), shop.open(type, f"{kind}_slow")
        assert (first["status"], books.totals()) == ("pending", Totals())
        assert books.look_up(first["key"])["status"] == "succeeded"
        clock.now += 10
        assert books.find(second["key"]).status == "succeeded"

    def test_pending_waits_to_be_told(self, books, shop, clock, type, kind):
        key = shop.open(type, f"{kind}_pending")["key"]
        clock.now += 10**7
        assert books.look_up(key)["status"] == "pending"
        books.settle(key, succeed=False)
        assert (books.look_up(key)["status"], books.totals()) == ("declined", Totals())

    @pytest.mark.parametrize(
        ("name", "found"), [("timeout", "not_found"), ("lost_reply", "succeeded")]
    )
    def test_only_the_first_try_goes_unanswered(self, books, shop, type, kind, name, found):
        with pytest.raises(NoReply):
            shop.open(type, f"{kind}_{name}", key="k")
        assert books.look_up("k")["status"] == found
        assert shop.open(type, f"{kind}_{name}", key="k")["status"] == "succeeded"
        assert len(books.operations()) == 1

    def test_unreachable_never_hears(self, books, shop, type, kind):
        for _ in range(3):
            with pytest.raises(NoReply):
                shop.open(type, f"{kind}_unreachable", key="k")
        assert (books.operations(), books.sent("k")) == ([], 3)

    def test_silent_acts_and_then_says_nothing(self, books, shop, type, kind):
        with pytest.raises(NoReply):
            shop.open(type, f"{kind}_silent", key="k")
        with pytest.raises(NoReply):
            books.look_up("k")
        assert books.totals() != Totals()
        books.break_silence("k")
        assert books.look_up("k")["status"] == "succeeded"


@pytest.mark.parametrize(
    ("type", "kind", "undo"), [("debit", "gift", "cancel"), ("authorize", "card", "release")]
)
def test_a_declined_undo_works_under_a_new_key(books, shop, type, kind, undo):
    original = shop.open(type, f"{kind}_undo_declined")
    assert [shop.follow(undo, original)["status"] for _ in "12"] == ["declined", "succeeded"]
    assert books.totals() == Totals()


def test_a_declined_capture_leaves_the_hold(books, shop):
    hold = shop.open("authorize", "card_capture_declined")
    assert (shop.follow("capture", hold)["status"], books.held()) == ("declined", 1000)


@pytest.mark.parametrize("status", ["declined", "pending"])
def test_a_refund_that_does_not_succeed_returns_nothing(books, shop, status):
    refund = shop.follow("refund", shop.open("debit", f"gift_refund_{status}"))
    assert (refund["status"], books.taken()) == (status, 1000)


def test_a_refund_and_a_payout_come_back_later(books, shop, clock):
    capture = shop.follow("capture", shop.open("authorize", "card_refund_fails_late"))
    keys = [shop.follow("refund", capture)["key"], shop.open("payout", "payout_returned")["key"]]
    assert books.totals() == Totals(refunded=1000, paid_out=1000)
    clock.now += 10
    assert [books.look_up(key)["status"] for key in keys] == ["declined", "declined"]
    assert books.totals() == Totals(taken=1000)
    assert shop.follow("refund", capture)["status"] == "succeeded"


def test_a_hold_lapses_when_it_said_it_would(books, shop, clock):
    hold = shop.open("authorize", "card_short_hold")
    clock.now = datetime.fromisoformat(hold["expires_at"]).timestamp() - 1
    assert books.held() == 1000
    clock.now += 1
    assert shop.follow("capture", hold)["code"] == "hold_expired"
    assert shop.follow("release", hold)["status"] == "succeeded"
    assert (books.totals(), books.violations) == (Totals(lapsed=1000), [])
