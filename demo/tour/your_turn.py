"""Leaves three things for the viewer to do: a stuck payment, a review, and a checkout."""

import requests

from demo.client import TIMEOUT_SECONDS, Client, euros, expect, line, title

A_DAY = 86400


def run(client: Client) -> None:
    leave_a_stuck_payment(client)
    leave_a_review(client)
    leave_a_checkout(client)  # Last, so that its link is still on the screen.


def leave_a_stuck_payment(client: Client) -> None:
    title("A card is declined, and the provider refuses to put €30 back on the gift card")
    gift, reference = "gift_undo_declined_3000_x4711", "order-1041"
    legs = [{"type": "gift_card", "token": gift}, {"type": "card", "token": "card_decline"}]
    terms = {"amount": 10000, "currency": "EUR", "reference": reference, "submit": True}
    session = client.call("POST", "/v1/sessions", {**terms, "legs": legs}, wait=0)
    owed = client.webhook("session.return_failed", session)["data"]["amount_to_return"]
    line("session", f"{euros(owed)} is owed to the shopper  {session['id']}")
    line("your turn", f"in the back-office, search for {reference} and replay it")
    expect(owed == client.books.taken(gift) == 3000, "the provider to have kept €30")


def leave_a_review(client: Client) -> None:
    title("A transfer of €600 is over its limit, and waits for a review")
    payer, payee = (
        client.post("/v1/accounts", owner=f"{name}@example.com", currency="EUR", tier="new")["id"]
        for name in ("grace", "linus")
    )
    terms = {"tier": "new", "currency": "EUR", "period": "DAY", "action": "REVIEW"}
    client.post("/v1/limits", max_amount=50000, **terms)
    client.post("/v1/intents", channel="TOP_UP", amount=100000, currency="EUR", to_account=payer)
    parties = {"from_account": payer, "to_account": payee}
    held = client.post(
        "/v1/intents", channel="INTERNAL_P2P", amount=60000, currency="EUR", **parties
    )
    line("intent", f"{held['status']}  {held['id']}")
    line("your turn", "in the back-office, approve or reject it")
    expect(held["status"] == "MANUAL_REVIEW", "the transfer to be held for review")


def leave_a_checkout(client: Client) -> None:
    title("Your turn: pay €100 on the hosted checkout")
    terms = {"reference": "order-1042", "expires_in": A_DAY, "checkout": {}}
    url = client.post("/v1/sessions", amount=10000, currency="EUR", **terms)["checkout_url"]
    with requests.Session() as browser:
        browser.trust_env = False  # A proxy cannot reach our loopback.
        page = browser.get(url, timeout=TIMEOUT_SECONDS)
    expect("Pay €100.00 by card" in page.text, "the checkout page to offer the payment")
    line("open", url)
    line("gift cards", "gift_3000 holds €30, gift_10000 covers it all, gift_0 is empty")
    line("card", "choose one on the sandbox's page: it works, asks for 3-D Secure, or is declined")
