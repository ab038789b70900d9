"""All or nothing: each session against the books."""

from datetime import datetime

SETTLING = "A refund had failed."  # The reason of the refunds that finance makes.
PAID = ("COMPLETED", "PARTIALLY_REFUNDED", "FULLY_REFUNDED")
ENDED = ("FAILED", "EXPIRED", "CANCELED")
TAKEN = ("CAPTURED", "PARTIALLY_REFUNDED", "REFUNDED")
UNDONE = ("FAILED", "CANCELED", "RELEASED")


def check(evidence):
    references = sorted(session["reference"] for session in evidence.sessions)
    wanted = sorted(name for name, order in evidence.orders.items() if "tenders" in order)
    if references != wanted:
        yield f"The sessions are {references}, but the orders were {wanted}"
        return
    for session in evidence.sessions:
        order = evidence.orders[session["reference"]]
        refunds = [it for it in evidence.refunds if it["session"] == session["id"]]
        for breach in (
            *_totals(evidence, session, order),
            *_money(evidence, session, order),
            *_refunds(session, order, refunds),
        ):
            yield f"{session['id']} ({session['reference']}, {session['status']}) {breach}"
    for event in evidence.feed:
        yield from _true_when_told(evidence, event)


def _totals(evidence, session, order):
    paid, refunded = session["status"] in PAID, session["amount_refunded"]
    taken = sum(leg["amount"] for leg in session["legs"] if leg["status"] in TAKEN)
    if session["status"] not in PAID + ENDED or session["amount_to_return"]:
        yield "is stranded"
    if not taken == session["amount_captured"] == (_due(evidence, session, order) if paid else 0):
        yield f"shows {taken} taken of {order['amount']}"
    if paid and session["status"] != PAID[(refunded > 0) + (refunded >= taken)]:
        yield f"has refunded {refunded} of {taken}"
    for leg in session["legs"]:
        if leg["status"] not in TAKEN + UNDONE:
            yield f"has left {leg['id']} {leg['status']}"


def _due(evidence, session, order):
    """A capture made outside stands in for the merchant's own, if it is the merchant's to make."""
    due = order["amount"]
    for leg in session["legs"] if session["capture"] == "manual" else ():
        if leg["status"] in TAKEN and (hold := evidence.find(leg["provider_reference"])):
            captures = [it for it in hold.followers if it.type == "capture"]
            asked = next((it.amount for it in captures if not it.outside), hold.amount)
            due += sum(it.amount - asked for it in hold.followed_by("capture") if it.outside)
    return due


def _money(evidence, session, order):
    name, legs = session["reference"], _outside_legs(session)
    shown = sum(leg["amount"] - leg["amount_refunded"] for leg in legs if leg["status"] in TAKEN)
    kept = evidence.performed(name, "debit", "capture")
    kept -= evidence.performed(name, "cancel", "refund")
    paying = [leg["provider_reference"] for leg in legs if leg["status"] in TAKEN]
    for payment in evidence.payments(name):
        if payment in evidence.touched and payment.reference not in paying:
            kept -= evidence.kept(payment)
            if (owed := evidence.kept(payment) - evidence.withheld(payment)) > 0:
                yield f"pays nothing with {payment.key}, but its provider kept {owed}"
    if kept != shown:
        yield f"shows {shown} kept, but the providers kept {kept}"
    offered = [leg for leg in session["legs"] if leg["id"] not in evidence.top_ups]
    if len(offered) != len(order["tenders"]):
        yield f"has {len(offered)} legs for {len(order['tenders'])} tenders"
    for leg, tender in zip(offered, order["tenders"], strict=False):
        hold = evidence.find(leg["provider_reference"])
        outside = [it.amount for it in hold.followed_by("capture") if it.outside] if hold else []
        if "amount" in tender and tender["amount"] < leg["amount"] and leg["amount"] not in outside:
            yield f"asked {leg['amount']} of a tender that offered {tender['amount']}"
    for leg in legs:
        if leg["status"] in TAKEN and _kept_of(evidence, leg) != _net(leg):
            yield f"shows {_net(leg)} kept by {leg['id']}, which kept {_kept_of(evidence, leg)}"


def _kept_of(evidence, leg):
    """Follows the reference that the merchant was given, so a refund to the wrong card shows."""
    payment = evidence.find(leg["provider_reference"])
    return evidence.kept(payment) if payment else 0


def _refunds(session, order, refunds):
    asked = dict(order["refunds"]) | {it["id"]: None for it in refunds if it["reason"] == SETTLING}
    ours = [refund["id"] for refund in refunds if refund["origin"] == "merchant"]
    if sorted(asked) != sorted(ours):
        yield f"has {len(ours)} refunds, but {len(asked)} were accepted"
    given, removed = 0, [leg["id"] for leg in session["legs"] if leg["removed"]]
    for refund in refunds:
        parts = refund["parts"]
        paid = sum(part["amount"] for part in parts if part["status"] == "SUCCEEDED")
        amount = asked.get(refund["id"]) or refund["amount"]
        given += 0 if parts[0]["leg"] in removed else paid
        status = {0: "FAILED", amount: "SUCCEEDED"}.get(paid, "PARTIALLY_SUCCEEDED")
        if refund["status"] != status or sum(part["amount"] for part in parts) != amount:
            yield f"has {refund['id']} {refund['status']} with {paid} of {amount} paid"
    if given != session["amount_refunded"]:
        yield f"shows {session['amount_refunded']} refunded, but its refunds paid {given}"


def _true_when_told(evidence, event):
    """Unknown is not failed, nor is it paid: no news may run ahead of the books."""
    session, at = event["data"], datetime.fromisoformat(event["timestamp"]).timestamp()
    if event["type"] == "session.completed":
        shown = sum(leg["amount"] for leg in _outside_legs(session) if leg["status"] in TAKEN)
        if evidence.performed(session["reference"], "debit", "capture", by=at) < shown:
            yield f"{session['id']} was announced as completed before it was paid"
    elif event["type"].startswith("session.") and session["status"] in ENDED:
        taken = evidence.performed(session["reference"], "debit", "capture")
        returned = evidence.performed(session["reference"], "cancel", "refund", by=at)
        returned += evidence.most_withheld(session["reference"], by=at)
        taken -= _captured_unseen(evidence, session)
        if taken - returned > session["amount_to_return"]:
            yield f"{session['id']} owed {taken - returned}, which {event['id']} did not show"


def _captured_unseen(evidence, session):
    """What was captured outside, from holds that the session does not yet show as captured."""
    seen = [it["provider_reference"] for it in session["legs"] if it["status"].startswith("CANCEL")]
    holds = [it for it in evidence.payments(session["reference"]) if it.reference not in seen]
    return sum(it.amount for hold in holds for it in hold.followed_by("capture") if it.outside)


def _outside_legs(session):
    return [leg for leg in session["legs"] if leg["provider"] != "house"]


def _net(leg):
    return leg["amount"] - leg["amount_refunded"]
