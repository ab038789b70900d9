from pathlib import Path

from payments.events import catalog
from tests.support.driving import drain
from tests.support.shop import card, gift


def test_the_merchant_hears_of_a_split_payment_and_its_refund(shop, endpoint, receiver):
    session = shop.pay(gift(), card())
    drain()
    [completed] = [received.verify(endpoint.secret) for received in receiver.received]
    assert (completed["type"], completed["data"]) == ("session.completed", shop.reload(session))
    shop.post(f"/v1/sessions/{session['id']}/refunds")
    drain()
    assert sorted(event["type"] for event in receiver.events()) == [
        "refund.succeeded",
        "session.completed",
        "session.fully_refunded",
        "session.partially_refunded",  # After the first of the two tenders.
    ]


def test_the_manual_names_every_type_of_event():
    manual = (Path(__file__).parents[2] / "docs" / "webhooks.md").read_text()
    assert [name for name in catalog.TYPES if f"`{name}`" not in manual] == []
