"""What a shopper still lacks after a refund has failed."""

import importlib

import pytest
from django.apps import apps

from outbox.db import units
from payments.sessions import loading
from payments.sessions.models import RefundPart, Session
from payments.sessions.refunding import failed_refunds
from tests.support.driving import drain
from tests.support.operating import breaches
from tests.support.outside import key_of
from tests.support.shop import card, gift


def refund(shop, session, amount, leg=1):
    body = {"amount": amount, "leg": session["legs"][leg]["id"]}
    shop.post(f"/v1/sessions/{session['id']}/refunds", body)


def lacking():
    return [(leg.type, amount) for leg, amount in failed_refunds.owed(Session.objects.get())]


def lacking_after_an_upgrade():
    RefundPart.objects.update(amount_made_good=0)  # As the first release left them.
    migration = importlib.import_module("payments.sessions.migrations.0003_part_owed")
    migration.count_retries(apps, None)
    return lacking()


def pay(shop, token="card_refund_declined"):
    session = shop.pay(gift(), card(token))
    drain()
    return session


def test_a_retry_that_fails_is_not_owed_twice_but_two_refunds_are(shop):
    session = pay(shop)
    refund(shop, session, 2000)
    refund(shop, session, 3000)
    drain()
    assert lacking() == [("card", 5000)]

    refund(shop, session, 5000)
    assert lacking() == []
    drain()
    assert lacking() == [("card", 5000)]

    assert lacking_after_an_upgrade() == [("card", 5000)]


@pytest.mark.parametrize(
    ("later", "still_owed"),
    [
        ([(1000, 1)], [("gift_card", 2500)]),  # For something else.
        ([(2000, 1)], [("gift_card", 500)]),  # One of them again, to another tender.
        ([(2500, 1)], []),  # Both of them.
        ([(7000, 1)], [("gift_card", 2500)]),
        ([(2700, 0)], [("gift_card", 3000), ("card", 2200)]),  # It fails too.
    ],
)
def test_only_a_refund_of_the_same_amount_is_a_retry(shop, later, still_owed):
    session = shop.pay(gift("gift_refund_declined_3000"), card())
    drain()
    refund(shop, session, 2000, leg=0)
    refund(shop, session, 500, leg=0)
    drain()
    for amount, leg in later:
        refund(shop, session, amount, leg)
    drain()

    assert lacking() == lacking_after_an_upgrade() == still_owed


def test_no_more_is_owed_than_is_left_to_refund(shop):
    session = pay(shop)
    refund(shop, session, 7000)
    drain()
    shop.post(f"/v1/sessions/{session['id']}/refunds", {"amount": 9000})
    assert lacking() == lacking_after_an_upgrade() == [("card", 1000)]
    drain()
    assert lacking() == lacking_after_an_upgrade() == [("card", 7000)]


@pytest.mark.parametrize(("credit", "owed"), [(10000, 0), (9000, 1000), (5000, 3000)])
def test_an_outside_refund_that_fails_is_owed_only_beside_store_credit(
    shop, sandbox, hear, credit, owed
):
    session = pay(shop, "card_ok")
    terms = {"amount": credit, "destination": "gift_card"}
    shop.post(f"/v1/sessions/{session['id']}/refunds", terms)
    outside = sandbox.books.outside.refund(key_of(session), 3000)
    hear(session)
    sandbox.books.take_back(outside.reference)
    hear(session)
    assert sum(part.amount_owed for part in RefundPart.objects.all()) == owed


def test_a_refund_from_before_a_late_failure_is_no_retry_of_it(shop, clock):
    session = pay(shop, "card_refund_fails_late")
    refund(shop, session, 2000)
    refund(shop, session, 2000, leg=0)
    drain()
    clock.shift(8 * 86400)
    drain()
    assert lacking() == [("card", 2000)]


def test_what_was_repaid_by_hand_cannot_be_refunded_again(shop, sandbox):
    session = shop.pay(gift("gift_refund_declined_3000"), card("card_refund_declined"))
    drain()
    shop.post(f"/v1/sessions/{session['id']}/refunds")
    drain()
    sent = len(sandbox.books.operations())

    with units.begin("staff:fay") as unit:
        locked = loading.lock_one(unit, session["id"], merchant_id=shop.id)
        failed_refunds.repay(unit, locked, reference="transfer-7", reason="Card closed")
    drain()

    assert (lacking(), shop.reload(session)["status"]) == ([], "FULLY_REFUNDED")
    assert len(sandbox.books.operations()) == sent
    assert (
        shop.refused("POST", f"/v1/sessions/{session['id']}/refunds")[1]
        == "refund_exceeds_captured"
    )
    assert "refund.succeeded" in shop.event_types()
    assert breaches() == []
