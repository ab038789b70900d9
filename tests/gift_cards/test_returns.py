"""Money that comes back to a card can be spent."""

from datetime import timedelta

import pytest
from django.utils import timezone

from outbox.db import rows
from payments.ledger.gift_cards import issuing, returns
from payments.ledger.models import GiftCard
from tests.support.driving import drain, drain_with_retries, meet_at, race
from tests.support.operating import breaches
from tests.support.shop import gift


def in_days(days):
    return (timezone.now() + timedelta(days=days)).isoformat()


def refund(cards, session, **body):
    return cards.shop.post(f"/v1/sessions/{session['id']}/refunds", body)


def collecting(cards, card):
    session = cards.shop.session(gift(card["code"], amount=1000))
    drain()
    return session


def cancel(cards, session):
    cards.shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    return cards.shop.reload(session)


@pytest.mark.parametrize(("lasts", "then"), [(1, 30), (20, 30), (100, 98)])
def test_a_refund_leaves_thirty_days_to_spend_it(cards, clock, lasts, then):
    card = cards.issue(expires_at=in_days(lasts))
    session = cards.pay(card)
    clock.shift(timedelta(days=2))
    refund(cards, session)
    drain()
    assert cards.read(card)["expires_at"][:10] == in_days(then)[:10]
    assert cards.pay(card, 3000)["status"] == "COMPLETED"


def test_refunds_and_undos_follow_every_replacement(cards):
    first = cards.issue()
    paid, unpaid = cards.pay(first), collecting(cards, first)
    second = cards.do(first, "replace")
    third = cards.do(second, "replace", expires_at=in_days(1))

    refund(cards, paid)
    cancel(cards, unpaid)

    assert [cards.read(card)["balance"] for card in (first, second, third)] == [0, 0, 3000]
    assert cards.read(third)["expires_at"][:10] == in_days(30)[:10]
    assert breaches() == []


def test_a_refund_to_a_dead_card_is_refused_until_it_is_replaced(cards):
    card = cards.issue()
    session, second = cards.pay(card), cards.do(card, "replace")
    cards.do(second, "disable")
    for route in ("refunds", "refunds/preview"):
        answer = cards.shop.request("POST", f"/v1/sessions/{session['id']}/{route}", {}).json()
        assert (answer["code"], answer["gift_card"]) == ("invalid_state", second["id"])
        assert "`destination`" in answer["detail"]

    third = cards.do(second, "replace")
    refund(cards, session)
    drain()
    assert cards.check(third["code"]) == 3000


def test_what_reaches_a_dead_card_is_owed_until_it_is_replaced(cards):
    card = cards.issue(expires_at=in_days(1))
    paid, unpaid = cards.pay(card), collecting(cards, card)
    refund(cards, paid, amount=200)
    cards.do(card, "disable")

    assert cancel(cards, unpaid)["legs"][0]["status"] == "CANCELED"

    assert (cards.read(card)["amount_owed"], breaches()) == (1200, [])
    assert cards.do(card, "unload", amount=50)["amount_owed"] == 1150
    new = cards.do(card, "replace")
    assert (new["balance"], new["expires_at"][:10]) == (2150, in_days(30)[:10])
    assert (cards.read(card)["amount_owed"], breaches()) == (0, [])


def test_a_replacement_races_a_payment_and_a_refund(cards, clock):
    for _ in range(5):
        card = cards.issue()
        refund(cards, cards.pay(card))
        paying = cards.shop.pay(gift(card["code"], amount=700), amount=700)

        new, *_ = race(lambda card=card: cards.do(card, "replace"), drain)

        drain_with_retries(clock)
        spent = 700 * (cards.shop.reload(paying)["status"] == "COMPLETED")
        assert (cards.read(card)["balance"], cards.check(new["code"])) == (0, 3000 - spent)
    assert breaches() == []


@pytest.mark.parametrize(("locked", "left"), [(True, 0), (False, 1000)])
def test_a_refund_in_the_middle_of_a_replacement(cards, clock, monkeypatch, locked, left):
    card, add = cards.issue(), issuing.add
    refund(cards, cards.pay(card))

    def after_the_balance_is_read(*args, **kwargs):
        race(drain)  # On a connection of its own.
        return add(*args, **kwargs)

    monkeypatch.setattr("payments.providers.drivers.house._LOCK_TIMEOUT", timedelta(seconds=0.1))
    monkeypatch.setattr(issuing, "add", after_the_balance_is_read)
    if not locked:
        monkeypatch.setattr(returns, "_lock_latest", lambda _, pk: rows.first(GiftCard, id=pk))
    new = cards.do(card, "replace")
    drain_with_retries(clock)
    assert (cards.read(card)["balance"], cards.check(new["code"])) == (left, 3000 - left)


def test_a_card_that_two_people_replace_at_once_is_replaced_once(cards, monkeypatch):
    path = f"/v1/gift-cards/{cards.issue()['id']}/replace"
    meet_at(monkeypatch, issuing, "add", locked=True)
    answers = race(*[lambda: cards.shop.request("POST", path, {})] * 2)
    assert [answer.json()["code"] for answer in answers if answer.status_code >= 400] == [
        "invalid_state"
    ]
    assert (GiftCard.objects.count(), breaches()) == (2, [])


def test_a_cards_version_rises_with_each_change_of_its_balance(cards):
    card = cards.issue()
    session = cards.pay(card)
    spent = cards.read(card)
    refund(cards, session)
    drain()
    refunded = cards.read(card)

    assert card["balance"] == refunded["balance"] == spent["balance"] + 1000
    assert card["version"] < spent["version"] < refunded["version"]
