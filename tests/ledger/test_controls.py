"""Caps on balances, limits without a tier, fees by tier, metadata and closing."""

from collections import Counter
from functools import partial

import pytest

from intents import operations
from outbox.db import units
from payments.ledger import payees, transfers
from payments.ledger.models import Account
from tests.intents.test_races import race_intents
from tests.support.debts import take
from tests.support.driving import drain, meet_at, race
from tests.support.operating import breaches
from tests.support.wallets import invoice, outcome, p2p, top_up, wallet

OVER = (422, "limit_exceeded")


def close(wallets, account):
    return wallets.shop.request("PATCH", f"/v1/accounts/{account}", {"status": "closed"})


def test_a_cap_refuses_what_a_wallet_may_not_hold_but_not_what_it_is_owed(wallets):
    ada, bob, house = wallets.open(5000, tier="gold"), wallets.open(), wallets.open(1000)
    wallets.limit(1000, "BALANCE")
    wallets.fee(house, timing="POST", fixed=10)

    assert wallets.refused(p2p(ada, bob, 1011)) == OVER
    wallets.start(p2p(ada, bob, 1010))
    assert wallets.refused(top_up(bob, 1)) == OVER
    take(bob, -5)

    assert [wallets.available(a) for a in (ada, bob, house)] == [3990, 1005, 1010]
    assert wallets.start(p2p(bob, ada, 1005))["status"] == "SETTLED"


def test_money_reserved_for_a_wallet_counts_toward_its_cap_and_keeps_it_open(wallets):
    ada, bob = wallets.open(5000, tier="gold"), wallets.open()
    wallets.limit(1000, "BALANCE")
    wallets.limit(500, "TRANSACTION", tier="gold", action="REVIEW")

    assert wallets.start(p2p(ada, bob, 900))["status"] == "MANUAL_REVIEW"

    assert wallets.refused(top_up(bob, 101)) == OVER
    assert "900 is reserved for it" in close(wallets, bob).json()["detail"]
    assert "has 900 reserved" in close(wallets, ada).json()["detail"]


def test_a_cap_can_ask_for_a_review(wallets):
    ada = wallets.open()
    wallets.limit(1000, "BALANCE", action="REVIEW")

    held = wallets.start(top_up(ada, 1001))

    assert (held["status"], wallets.balance(ada), breaches()) == ("MANUAL_REVIEW", 0, [])
    with units.begin("test") as unit:
        operations.approve(unit, wallets.shop.merchant.id, held["id"], reason="Known customer")
    assert wallets.balance(ada) == 1001


@pytest.mark.parametrize("locked", [True, False])
def test_credits_that_race_cannot_pass_a_cap_together(wallets, monkeypatch, locked):
    ada = wallets.open(1)
    wallets.limit(1000, "BALANCE")
    if not locked:
        monkeypatch.setattr(transfers, "lock", lambda *_: {})
    meet_at(monkeypatch, payees, "check_cap", locked=locked)

    outcomes = race_intents(wallets, [top_up(ada, 600)] * 2)

    assert outcomes == Counter(["SETTLED", "limit_exceeded" if locked else "SETTLED"])


def test_a_limit_without_a_tier_covers_each_tier_with_none_of_that_period(wallets):
    gold, mistyped = wallets.open(5000, tier="gold"), wallets.open(5000, tier="glod")
    assert wallets.limit(100, "TRANSACTION", tier=None)["tier"] is None
    wallets.limit(1500, "DAY", tier=None)
    wallets.limit(1000, "TRANSACTION", tier="gold")

    assert wallets.refused(p2p(mistyped, gold, 101)) == OVER
    assert wallets.start(p2p(gold, mistyped, 1000))["status"] == "SETTLED"
    assert wallets.refused(p2p(gold, mistyped, 501)) == OVER


def test_the_rules_of_the_payees_tier_replace_those_without_one(wallets):
    ada, charity, house = wallets.open(5000), wallets.open(tier="charity"), wallets.open()
    wallets.fee(house, fixed=30)
    wallets.fee(house, timing="POST", fixed=20)
    wallets.fee(house, fixed=1, tier=" Charity")

    given, returned = wallets.start(p2p(ada, charity, 500)), wallets.start(p2p(charity, ada, 100))

    assert [(i["pre_fee"], i["post_fee"]) for i in (given, returned)] == [(1, 0), (30, 20)]


def test_an_account_keeps_its_metadata_until_it_is_replaced(wallets):
    ada = wallets.open(metadata={"user": 7})

    assert wallets.freeze(ada)["metadata"] == {"user": 7}
    wallets.shop.ok("PATCH", f"/v1/accounts/{ada}", {"metadata": {}})
    assert wallets.shop.get("/v1/accounts")["results"][0]["metadata"] == {}


def test_only_an_empty_account_that_collects_no_fees_can_be_closed(wallets):
    full, owing, house = wallets.open(1), wallets.open(), wallets.open()
    take(owing, 5)
    rule = wallets.fee(house, fixed=1)

    for account, words in {full: "is 1.", owing: "is -5.", house: rule["id"]}.items():
        problem = close(wallets, account).json()
        assert (problem["code"], words in problem["detail"]) == ("invalid_state", True)


def test_a_fee_account_stays_open_for_the_invoices_that_will_pay_it(wallets, clock):
    ada, bob, house = wallets.open(500), wallets.open(), wallets.open()
    rule = wallets.fee(house, "MERCHANT_INVOICE", fixed=5)
    unpaid = wallets.start(invoice(bob, 100, expires_in=60))
    wallets.shop.ok("DELETE", f"/v1/fee-rules/{rule['id']}")

    refused = close(wallets, house)

    assert (outcome(refused), unpaid["id"] in refused.text) == ("invalid_state", True)
    assert outcome(close(wallets, wallets.open())) == "CLOSED"
    clock.shift(61)
    assert outcome(wallets.confirm(unpaid, ada)) == "expired"
    assert outcome(close(wallets, house)) == "CLOSED"


def test_a_closed_account_takes_no_part_until_it_is_reopened(wallets):
    ada, bob = wallets.open(), wallets.open(100)

    assert [outcome(close(wallets, ada)) for _ in range(2)] == ["CLOSED"] * 2

    for field, body in [("to_account", p2p(bob, ada, 1)), ("from_account", p2p(ada, bob, 1))]:
        problem = wallets.shop.request("POST", "/v1/intents", body).json()
        assert problem["errors"] == {field: ["This account is closed."]}
    assert [a["id"] for a in wallets.shop.get("/v1/accounts?status=closed")["results"]] == [ada]
    wallets.freeze(ada, "ACTIVE")
    assert wallets.start(p2p(bob, ada, 1))["status"] == "SETTLED"


def test_money_that_cannot_be_refused_reopens_a_wallet_as_frozen(wallets):
    ada, bob = wallets.open(500), wallets.open()
    paid = wallets.shop.pay(wallet(ada), amount=500)
    drain()
    assert [outcome(close(wallets, account)) for account in (ada, bob)] == ["CLOSED"] * 2

    wallets.shop.post(f"/v1/sessions/{paid['id']}/refunds", {"amount": 200})
    drain()
    take(bob, 50)

    reopened = Account.objects.filter(reopened_at__isnull=False).order_by("id")
    assert [(a.status, a.balance) for a in reopened] == [("FROZEN", 200), ("FROZEN", -50)]
    wallets.freeze(ada, "ACTIVE")
    assert [a.id for a in reopened.all()] == [bob]


@pytest.mark.parametrize("locked", [True, False])
def test_a_wallet_is_not_closed_under_a_credit_on_its_way(wallets, monkeypatch, locked):
    ada = wallets.open()
    if not locked:
        monkeypatch.setattr(payees, "_SHARE", "SELECT %s::bigint[]")

    with units.begin("test") as unit:
        operations.create(unit, wallets.shop.merchant.id, **top_up(ada, 100))
        (closing,) = race(partial(close, wallets, ada))

    assert outcome(closing) == ("unavailable" if locked else "CLOSED")
    assert (breaches() == []) is locked
