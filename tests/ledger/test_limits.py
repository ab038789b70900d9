from datetime import UTC, datetime, timedelta

import pytest

from outbox.db import units
from payments.ledger import limits
from tests.support.driving import drain
from tests.support.shop import Shop, card
from tests.support.wallets import Wallets, invoice, outcome, p2p, payout, wallet

OVER = (422, "limit_exceeded")


def test_a_daily_limit_counts_fees_and_what_was_spent_before_it(wallets):
    ada, bob, house = wallets.open(5000), wallets.open(), wallets.open()
    wallets.fee(house, fixed=100)
    wallets.start(p2p(ada, bob, 400))
    limit = wallets.limit(1000)

    assert wallets.refused(p2p(ada, bob, 401)) == OVER
    wallets.start(p2p(ada, bob, 400))

    assert wallets.shop.ok("DELETE", f"/v1/limits/{limit['id']}") == limit
    assert wallets.start(p2p(ada, bob, 401))["status"] == "SETTLED"


def test_a_limit_is_for_its_own_tier_and_currency(wallets):
    ada, bob = wallets.open(5000), wallets.open()
    wallets.limit(100, "transaction", tier=" Gold ")
    wallets.limit(100, currency="USD")
    wallets.start(p2p(ada, bob, 500))

    wallets.shop.ok("PATCH", f"/v1/accounts/{ada}", {"tier": "GOLD"})

    assert wallets.refused(p2p(ada, bob, 101)) == OVER
    assert [wallets.start(p2p(ada, bob, 100))["status"] for _ in range(2)] == ["SETTLED"] * 2


@pytest.mark.parametrize("action", ["REFUSE", "REVIEW"])
def test_any_limit_refuses_an_invoice_and_a_wallet_leg(wallets, action):
    ada, bob = wallets.open(5000), wallets.open()
    wallets.limit(1000, action=action)
    wallets.shop.pay(wallet(ada), amount=300)
    drain()
    assert outcome(wallets.confirm(wallets.start(invoice(bob, 300)), ada)) == "SETTLED"

    bill, session = wallets.start(invoice(bob, 401)), wallets.shop.pay(wallet(ada), amount=401)
    drain()

    assert outcome(wallets.confirm(bill, ada)) == "limit_exceeded"
    assert wallets.shop.reload(bill) == bill
    assert wallets.shop.reload(session)["legs"][0]["failure_code"] == "limit_exceeded"
    assert wallets.available(ada) == 4400


def test_money_that_is_voided_or_undone_stops_counting(shop, wallets):
    ada, bob = wallets.open(5000), wallets.open()
    wallets.limit(1000)
    wallets.limit(1000, "MONTH")
    wallets.start(payout(ada, 600, "payout_decline"))
    assert wallets.refused(p2p(ada, bob, 401)) == OVER
    shop.pay(wallet(ada, amount=400), card("card_decline"))

    drain()

    assert wallets.start(p2p(ada, bob, 1000))["status"] == "SETTLED"
    assert wallets.refused(p2p(ada, bob, 1)) == OVER


def test_voiding_yesterdays_payout_adds_nothing_to_today(shop, wallets, clock):
    ada, bob = wallets.open(5000), wallets.open()
    wallets.limit(1000)
    wallets.start(payout(ada, 1000, "payout_decline"))
    clock.shift(timedelta(days=1))
    wallets.start(p2p(ada, bob, 1000))

    drain()

    assert wallets.available(ada) == 4000
    assert wallets.refused(p2p(ada, bob, 1)) == OVER


@pytest.mark.parametrize(
    ("zone", "period", "starts", "ends"),
    [
        ("Asia/Kolkata", "DAY", "2030-06-10T18:30", "2030-06-11T18:30"),
        ("Europe/Paris", "DAY", "2030-03-30T23:00", "2030-03-31T22:00"),  # 23 hours
        ("Europe/Paris", "DAY", "2030-10-26T22:00", "2030-10-27T23:00"),  # 25 hours
        ("America/Santiago", "DAY", "2030-09-08T04:00", "2030-09-09T03:00"),  # No midnight
        ("America/New_York", "MONTH", "2030-12-01T05:00", "2031-01-01T05:00"),
    ],
)
def test_a_limit_turns_over_at_the_merchants_midnight(
    transactional_db, clock, zone, period, starts, ends
):
    wallets = Wallets(Shop(time_zone=zone))
    ada, bob = wallets.open(5000), wallets.open()
    wallets.limit(1000, period)

    def spend_at(moment, seconds, amount):
        clock.move_to(datetime.fromisoformat(moment).replace(tzinfo=UTC))
        clock.shift(seconds)
        return outcome(wallets.shop.request("POST", "/v1/intents", p2p(ada, bob, amount)))

    assert spend_at(starts, -30, 1000) == "SETTLED"
    assert spend_at(starts, 0, 1000) == "SETTLED"
    assert spend_at(ends, -30, 1) == "limit_exceeded"
    assert spend_at(ends, 0, 1000) == "SETTLED"
    assert spend_at(ends, -30, 1) == "limit_exceeded"  # A server whose clock is behind.


def test_a_tier_cannot_have_limits_without_end(wallets):
    terms = {"tier": "standard", "currency": "EUR", "period": "DAY", "max_amount": 1}
    with units.begin("test") as unit:
        for _ in range(limits.MAX_PER_TIER):
            limits.create(unit, wallets.shop.id, **terms)
    assert wallets.shop.refused("POST", "/v1/limits", terms) == (400, "invalid_request")
