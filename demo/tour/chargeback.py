"""Money moves at the provider without Paykeel asking: a refund in its dashboard, and a dispute."""

from demo.client import Client, Json, euros, expect, line, title, until

CARD, REFERENCE = "card_ok_5556", "order-1040"
THREE_DAYS = 3 * 86400


def run(client: Client) -> None:
    terms = {"amount": 8000, "currency": "EUR", "reference": REFERENCE, "submit": True}
    created = client.post("/v1/sessions", legs=[{"type": "card", "token": CARD}], **terms)
    session = client.settled(f"/v1/sessions/{created['id']}", "COMPLETED")
    refund_outside(client, session)
    dispute(client, session)


def refund_outside(client: Client, session: Json) -> None:
    title("The shop's staff refund €20 of an €80 order in the provider's own dashboard")
    client.books.outside.refund(session["legs"][0]["provider_reference"], 2000)
    seen = client.settled(f"/v1/sessions/{session['id']}", "PARTIALLY_REFUNDED")
    line("session", f"{seen['status']}, {euros(seen['amount_refunded'])} refunded  {seen['id']}")
    expect(seen["amount_refunded"] == client.books.refunded(CARD) == 2000, "€20 to be refunded")


def dispute(client: Client, session: Json) -> None:
    title("The shopper's bank charges back the other €60")
    payment = session["legs"][0]["provider_reference"]
    client.books.outside.dispute(payment, 6000, reason="not_received", respond_in=THREE_DAYS)
    (found,) = until(lambda: client.get("/v1/disputes")["results"] or None, "a dispute")
    event = client.webhook("dispute.opened", found)
    line("received", f"{event['type']} for {euros(found['amount'])}  {found['id']}")
    seen = client.get(f"/v1/sessions/{session['id']}")
    disputed, left = seen["amount_disputed"], seen["amount_refundable"]
    line("session", f"{euros(disputed)} is disputed, so {euros(left)} can be refunded")
    line("your turn", "in the back-office, open Disputes, follow its link, and decide as the bank")
    expect((disputed, left) == (client.books.disputed(CARD), 0), "the dispute to stop refunds")
