"""What a session paid into wallets comes back out of them with its money."""

from functools import partial

import pytest
from django.db import IntegrityError

from payments.sessions.refunding import failed_refunds
from payments.sessions.shares import wallet_audit
from tests.intents.test_races import unlock_payers
from tests.support.driving import drain, race
from tests.support.operating import breaches, found_after
from tests.support.outside import enter_dispute, finance, key_of
from tests.support.shop import card, gift
from tests.support.splits import splits
from tests.support.wallets import outcome, p2p, payout


class Order:
    """€100, of which each of `amounts` goes to a new wallet."""

    def __init__(self, wallets, *legs, amounts):
        self.wallets, self.shop = wallets, wallets.shop
        self.sellers = [wallets.open() for _ in amounts]
        self.session = self.shop.pay(
            *legs, splits=splits(dict(zip(self.sellers, amounts, strict=True)))
        )
        self.url = f"/v1/sessions/{self.session['id']}/refunds"
        drain()

    def refund(self, **body):
        refund = self.shop.post(self.url, body)
        drain()
        return refund

    def balances(self):
        assert breaches() == []
        return [self.wallets.balance(seller) for seller in self.sellers]

    def totals(self, name):
        return [split[name] for split in self.shop.reload(self.session)["splits"]]


@pytest.fixture
def order(shop, wallets):
    return lambda *legs, amounts=(6000, 3000): Order(wallets, *(legs or [card()]), amounts=amounts)


def test_an_order_split_three_ways_is_refunded_in_odd_parts(order, sandbox):
    paid = order(gift(), card(), amounts=(3333, 3333, 3334))
    for amount in (1, 1, 1, 3331, 7, 2999):
        paid.refund(amount=amount, allocation="proportional")
    paid.refund(amount=1999, destination="gift_card")
    assert sum(paid.balances()) == 1661
    assert max(paid.balances()) - min(paid.balances()) <= 1
    paid.refund()

    assert paid.balances() == [0, 0, 0]
    last = paid.shop.events()[-1]["data"]
    assert [split["amount_refunded"] for split in last["splits"]] == [3333, 3333, 3334]


def test_the_merchants_own_share_pays_its_part(shop, order):
    paid = order()
    expected = splits(dict(zip(paid.sellers, (600, 300), strict=True)))
    assert shop.post(f"{paid.url}/preview", {"amount": 1000})["splits"] == expected
    assert paid.refund(amount=1000)["splits"] == expected
    assert (paid.balances(), paid.totals("amount_refunded")) == ([5400, 2700], [600, 300])


def test_stated_splits_say_who_pays(shop, wallets, order):
    paid = order()
    ada, bob = paid.sellers
    for amount, stated, status, place in [
        (1000, {ada: 600, bob: 401}, 409, "splits"),
        (1001, {}, 409, "splits"),
        (4000, {ada: 1, bob: 3001}, 409, "splits.1.amount"),
        (1000, {wallets.open(1000): 1000}, 400, "splits.0.account"),
    ]:
        answer = shop.request("POST", paid.url, {"amount": amount, "splits": splits(stated)})
        assert (answer.status_code, [*answer.json()["errors"]]) == (status, [place])

    paid.refund(amount=3300, splits=splits({bob: 3000}))
    paid.refund(amount=700, splits=[])
    assert paid.balances() == [6000, 0]
    paid.refund(amount=10)
    assert paid.balances() == [5990, 0]


def test_a_wallet_that_cannot_pay_refuses_the_refund(shop, wallets, sandbox, order):
    paid = order()
    ada, bob = paid.sellers
    wallets.limit(1000)
    wallets.start(p2p(bob, ada, 1000))
    for url in (paid.url, f"{paid.url}/preview"):
        problem = shop.request("POST", url).json()
        assert (problem["code"], problem["account"]) == ("insufficient_funds", bob)
    wallets.freeze(ada)
    assert shop.refused("POST", paid.url, {"amount": 100}) == (422, "account_frozen")
    assert (wallets.available(ada), sandbox.books.refunded()) == (7000, 0)

    wallets.freeze(ada, "ACTIVE")
    paid.refund(amount=5000)  # It is not spending, so the daily limit does not apply.
    assert paid.balances() == [4000, 500]


def test_a_part_that_fails_gives_back_only_its_own_portion(shop, wallets, order):
    paid = order(gift(), card("card_refund_declined"))
    shop.post(paid.url)
    assert (paid.balances(), wallets.available(paid.sellers[0])) == ([6000, 3000], 0)
    drain()
    assert (paid.balances(), wallets.available(paid.sellers[0])) == ([4200, 2100], 4200)


def test_a_refund_that_fails_later_is_restored_and_retried_from_the_same_wallets(
    shop, sandbox, order, hear
):
    paid = order()
    refund = paid.refund(amount=2000, splits=splits({paid.sellers[1]: 1999}))
    sandbox.books.take_back(shop.reload(refund)["parts"][0]["provider_reference"])
    hear(paid.session)
    assert (paid.balances(), paid.totals("amount_refunded")) == ([6000, 3000], [0, 0])

    with finance(shop, paid.session) as locked:
        failed_refunds.refund_again(*locked, reason="Again")
    drain()
    assert paid.balances() == [6000, 1001]


def test_a_dispute_leaves_a_debt_and_winning_it_restores_what_it_took(
    wallets, sandbox, order, hear
):
    paid, outside = order(), sandbox.books.outside
    wallets.start(payout(paid.sellers[0], 6000))
    dispute = outside.dispute(key_of(paid.session), 5000, status="inquiry").reference
    for change, balances in [
        ({"status": "inquiry"}, [0, 3000]),
        ({"status": "open"}, [-3000, 1500]),
        ({"status": "open", "amount": 12000}, [-6000, 0]),
        ({"status": "lost", "amount": 1000}, [-600, 2700]),
    ]:
        outside.update_dispute(dispute, **change)
        hear(paid.session)
        assert paid.balances() == balances
    assert paid.totals("amount_disputed") == [600, 300]

    paid.refund(amount=2700, splits=splits({paid.sellers[1]: 2700}))
    outside.update_dispute(dispute, "won")
    hear(paid.session)
    assert paid.balances() == [0, 300]


def test_what_found_the_shares_empty_takes_them_when_they_come_back(sandbox, order, hear):
    paid, outside = order(), sandbox.books.outside
    outside.refund(key_of(paid.session), 4000)
    hear(paid.session)
    refunded = sandbox.books.operations("refund")[0].reference
    outside.dispute(key_of(paid.session), 9000)
    assert (hear(paid.session)["amount_overpaid"], paid.balances()) == (3000, [0, 0])

    sandbox.books.take_back(refunded)
    assert (hear(paid.session)["amount_refundable"], paid.balances()) == (1000, [600, 300])


def test_a_dispute_takes_over_from_a_refund_that_it_leaves_no_room_for(shop, wallets, order):
    paid = order()
    refund = shop.post(paid.url)
    enter_dispute(shop, paid.session, amount=5000)
    assert (shop.reload(refund)["status"], paid.balances()) == ("FAILED", [3000, 1500])
    assert wallets.available(paid.sellers[0]) == 3000


def test_an_outside_refund_reopens_a_closed_wallet(shop, wallets, sandbox, order, hear):
    paid = order(amounts=[10000])
    (ada,) = paid.sellers
    wallets.start(p2p(ada, wallets.open(), 10000))
    wallets.freeze(ada, "CLOSED")
    sandbox.books.outside.refund(key_of(paid.session), 2500)
    hear(paid.session)
    assert (paid.balances(), shop.get(f"/v1/accounts/{ada}")["status"]) == ([-2500], "FROZEN")


def test_a_top_up_given_as_credit_to_its_own_full_wallet_leaves_it_as_it_was(wallets, order):
    wallets.limit(10000, "BALANCE")
    paid = order(amounts=[10000])
    paid.refund(destination=paid.sellers[0])
    assert (paid.balances(), paid.totals("amount_refunded")) == ([10000], [10000])


def race_a_refund_and_a_transfer(paid, payee):
    post = partial(paid.shop.request, "POST")
    spend = p2p(paid.sellers[0], payee, 10000)
    return [*map(outcome, race(partial(post, paid.url), partial(post, "/v1/intents", spend)))]


def test_a_refund_of_a_top_up_races_the_wallet_spending_it(wallets, order):
    for _ in range(3):
        paid, bob = order(card("card_refund_declined"), amounts=[10000]), wallets.open()
        ends = race_a_refund_and_a_transfer(paid, bob)
        assert ends in (["PENDING", "insufficient_funds"], ["insufficient_funds", "SETTLED"])
        assert wallets.available(paid.sellers[0]) == 0
        drain()  # The provider declines it.
        assert wallets.available(paid.sellers[0]) == 10000 - wallets.balance(bob)
    assert breaches() == []


def test_without_the_wallets_lock_only_postgresql_would_stop_both(wallets, order, monkeypatch):
    paid, bob = order(amounts=[10000]), wallets.open()
    unlock_payers(monkeypatch, 2)
    with pytest.raises(IntegrityError, match="never_overdrawn"):
        race_a_refund_and_a_transfer(paid, bob)


CLAWBACK = "payment_sessions_clawback"
DAMAGE = {
    "UPDATE payment_sessions_session SET splits = NULL": "which was paid 6000",
    "UPDATE payment_sessions_session SET status = 'FAILED'": "which was paid 6000",
    f"DELETE FROM {CLAWBACK} WHERE account_id IS NULL": "1000 went back, and its shares gave 900",
    f"UPDATE {CLAWBACK} SET state = 'RESTORED'": "its clawbacks come to 0",
    f"UPDATE {CLAWBACK} SET state = 'RESERVED'": "not a pending refund",
    f"UPDATE {CLAWBACK} SET merchant_id = 'mer_other'": "belongs to mer_other",
    "UPDATE ledger_transfer SET amount = 1 WHERE purpose = 'refund'": "the ledger has 1",
    "UPDATE ledger_giftcard SET amount = 1, merchant_id = 'mer_other'": "but 1 was credited",
}


def test_audit_ties_each_split_and_store_credit_to_its_session(order):
    order().refund(amount=1000, destination="gift_card")
    fired = set()
    for damage, expected in DAMAGE.items():
        found = found_after(damage)
        assert any(expected in line for lines in found.values() for line in lines), damage
        fired |= {check for check, lines in found.items() if lines}
    assert {*wallet_audit.CHECKS} <= fired


@pytest.mark.parametrize("pending", [False, True])
def test_an_outside_refund_of_gift_money_that_was_not_captured_takes_no_share(
    shop, wallets, sandbox, hear, pending
):
    ada = wallets.open()
    legs = gift("gift_refund_declined_3000"), card()
    session = shop.pay(*legs, capture="manual", splits=splits({ada: 10000}))
    drain()
    shop.post(f"/v1/sessions/{session['id']}/capture", {"amount": 2000})
    drain()
    assert (shop.reload(session)["amount_to_return"], wallets.balance(ada)) == (1000, 2000)

    refund = sandbox.books.outside.refund(key_of(session, 0), 1500, pending=pending)
    if pending:
        hear(session, 0)
        sandbox.books.settle(refund.reference)
    assert (hear(session, 0)["amount_refundable"], wallets.balance(ada)) == (1500, 1500)
    assert wallets.available(ada) == 1500


def test_an_outside_refund_shows_no_more_splits_than_it_took(shop, sandbox, wallets, hear):
    """Once the return of the unused money fails, most of the refund stands in for that."""
    seller = wallets.open()
    session = shop.pay(gift(), card(), capture="manual", splits=splits({seller: 10000}))
    drain()
    shop.post(f"/v1/sessions/{session['id']}/capture", {"amount": 2000})
    drain()
    sandbox.books.outside.refund(key_of(session, 0), 1500)
    hear(session, 0)
    sandbox.books.take_back(f"cancel:{session['legs'][0]['id']}:unused")
    hear(session, 0)

    (refund,) = shop.get("/v1/refunds")["results"]
    assert (refund["splits"], wallets.balance(seller)) == (splits({seller: 500}), 1500)
