"""What a shopper still lacks after a refund has failed."""

import importlib

from django.apps import apps

from outbox.db import units
from payments.sessions import failed_refunds, loading
from payments.sessions.models import RefundPart, Session
from tests.support.driving import drain
from tests.support.operating import breaches
from tests.support.shop import card, gift


def refund(shop, session, amount, leg=1):
    body = {"amount": amount, "leg": session["legs"][leg]["id"]}
    shop.post(f"/v1/sessions/{session['id']}/refunds", body)


def lacking():
    return [(leg.type, amount) for leg, amount in failed_refunds.owed(Session.objects.get())]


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

    refund(shop, session, 1000, leg=0)
    drain()
    assert lacking() == [("card", 4000)]

    RefundPart.objects.update(amount_made_good=0)  # As the first release left them.
    migration = importlib.import_module("payments.sessions.migrations.0003_part_owed")
    migration.count_retries(apps, None)
    assert lacking() == [("card", 4000)]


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
