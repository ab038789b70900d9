"""The books balance: each wallet holds what the merchant's own sums say, and payouts are real."""

from collections import Counter

from tests.simulation.auditor.sessions import TAKEN

FINAL = ("SETTLED", "FAILED", "CANCELED", "EXPIRED")


def check(evidence):
    expected = Counter({card["code"]: card["amount"] for card in evidence.issued})
    made = Counter(intent["reference"] for intent in evidence.intents)
    for reference, order in evidence.orders.items():
        if "terms" in order and made[reference] != 1:
            yield f"{reference} made {made[reference]} intents"
    for intent in evidence.intents:
        for breach in _intent(evidence, intent, expected):
            yield f"{intent['id']} ({intent['reference']}, {intent['status']}) {breach}"
    for session in evidence.sessions:
        tenders = evidence.orders[session["reference"]]["tenders"]
        for leg, tender in zip(session["legs"], tenders, strict=False):
            if leg["provider"] == "house" and leg["status"] in TAKEN:
                expected[tender["token"]] -= leg["amount"] - leg["amount_refunded"]
    codes = {card["id"]: card["code"] for card in evidence.issued}
    for holder in (*evidence.accounts, *evidence.gift_cards):
        balance, due = holder["balance"], expected[codes.get(holder["id"], holder["id"])]
        if not 0 <= due == balance == holder.get("available", balance):
            yield f"{holder['id']} should hold {due}, all of it available: {holder}"


def _intent(evidence, intent, expected):
    order = evidence.orders[intent["reference"]]
    terms, settled = order["terms"], intent["status"] == "SETTLED"
    if intent["status"] not in FINAL:
        yield "is stranded"
    payer = terms.get("from_account")
    if terms["channel"] == "MERCHANT_INVOICE":
        if len(order["confirmed_by"]) != settled:
            yield f"was confirmed by {order['confirmed_by']}"
        payer = next(iter(order["confirmed_by"]), None)
    rule = evidence.fees.get(terms["channel"])
    fee = rule["fixed"] + (terms["amount"] * rule["basis_points"] + 5000) // 10_000 if rule else 0
    received = terms["amount"] - (fee if rule and rule["timing"] == "POST" else 0)
    returned = intent["returned_at"] is not None
    if terms["channel"] == "BANK_TRANSFER":
        paid_out = evidence.performed(intent["reference"], "payout")
        if paid_out != (received if settled and not returned else 0):
            yield f"is for {received}, and the bank paid out {paid_out}"
    if settled:
        expected[payer] -= fee if returned else fee + received
        expected[terms.get("to_account")] += received
        expected[rule and rule["to_account"]] += fee
