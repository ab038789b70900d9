"""Leaves two things for a person to do in the back-office: a stuck payment, and a review."""

from demo.stage import Stage, euros, expect, line, title


def play(stage: Stage) -> None:
    leave_a_stuck_payment(stage)
    leave_a_review(stage)


def leave_a_stuck_payment(stage: Stage) -> None:
    title("A card is declined, and the provider refuses to put €30 back on the gift card")
    gift, reference = "gift_undo_declined_3000_x4711", "order-1041"
    legs = [{"type": "gift_card", "token": gift}, {"type": "card", "token": "card_decline"}]
    terms = {"amount": 10000, "currency": "EUR", "reference": reference, "submit": True}
    session = stage.call("POST", "/v1/sessions", {**terms, "legs": legs}, wait=0)
    owed = stage.webhook("session.return_failed", session)["data"]["amount_to_return"]
    line("session", f"{euros(owed)} is owed to the shopper  {session['id']}")
    line("your turn", f"in the back-office, search for {reference} and replay it")
    expect(owed == stage.books.taken(gift) == 3000, "the provider to have kept €30")


def leave_a_review(stage: Stage) -> None:
    title("A transfer of €600 is over its limit, and waits for a review")
    payer, payee = (
        stage.post("/v1/accounts", owner=f"{name}@example.com", currency="EUR", tier="new")["id"]
        for name in ("grace", "linus")
    )
    terms = {"tier": "new", "currency": "EUR", "period": "DAY", "action": "REVIEW"}
    stage.post("/v1/limits", max_amount=50000, **terms)
    stage.post("/v1/intents", channel="TOP_UP", amount=100000, currency="EUR", to_account=payer)
    parties = {"from_account": payer, "to_account": payee}
    held = stage.post(
        "/v1/intents", channel="INTERNAL_P2P", amount=60000, currency="EUR", **parties
    )
    line("intent", f"{held['status']}  {held['id']}")
    line("your turn", "in the back-office, approve or reject it")
    expect(held["status"] == "MANUAL_REVIEW", "the transfer to be held for review")
