"""A merchant keeps the copy with the highest `version`, so whatever it is shown raises that."""

import pytest
from django.utils import timezone

from outbox.models import Entry
from tests.support.driving import drain
from tests.support.outside import key_of
from tests.support.parcels import Order
from tests.support.shop import card, gift
from tests.support.splits import splits


@pytest.mark.parametrize("leg", [gift("gift_pending_3000", amount=3000), card("card_pending")])
def test_the_reference_of_a_pending_leg(shop, leg):
    before = shop.pay(leg, amount=3000)
    drain()
    after = shop.reload(before)
    assert after["legs"][0]["provider_reference"]
    assert after["version"] > before["version"]


def test_the_reference_of_a_pending_refund(shop):
    paid = shop.pay(card("card_refund_pending"))
    drain()
    before = shop.post(f"/v1/sessions/{paid['id']}/refunds")
    drain()
    after = shop.reload(before)
    assert after["parts"][0]["provider_reference"]
    assert after["version"] > before["version"]


def test_the_splits_that_an_outside_refund_takes_once_the_session_is_paid(
    shop, sandbox, wallets, hear
):
    order = Order(shop, gift(), card(), splits=splits({wallets.open(): 5000}))
    sandbox.books.outside.refund(key_of(order.session, 0), 1000)
    hear(order.session, 0)
    (before,) = shop.get("/v1/refunds")["results"]
    order.ship(7000 + 3000, final=True)
    after = shop.reload(before)
    assert (before["splits"], after["splits"][0]["amount"]) == ([], 500)
    assert after["version"] > before["version"]


def test_a_declined_part_of_a_capture_whose_other_part_is_pending(shop, sandbox):
    order = Order(shop, card("card_capture_declined", amount=4000), card())
    sandbox.faults.add("drop_before", on="capture", times=2)
    before = order.ship(10000, final=True)
    Entry.objects.filter(key=f"capture:{before['legs'][0]['id']}").update(due_at=timezone.now())
    drain()
    after = order.now
    assert (after["status"], after["legs"][0]["failure_code"]) == ("PROCESSING", "declined")
    assert after["version"] > before["version"]


def test_an_overpayment_that_the_rest_of_the_payment_ends(shop, sandbox, hear):
    order = Order(shop, gift(), card())
    sandbox.books.outside.dispute(key_of(order.session, 0), 4000)
    assert hear(order.session, 0)["amount_overpaid"] == 1000
    after = order.ship(10000, final=True)
    told = [event["data"] for event in shop.events() if event["type"] == "session.completed"]
    assert after["amount_overpaid"] == told[0]["amount_overpaid"] == 0
