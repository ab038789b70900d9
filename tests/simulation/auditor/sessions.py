"""All or nothing: each session against the books."""

from datetime import datetime

from tests.simulation.auditor.evidence import ENDED, PAID, TAKEN

SETTLING = "A refund had failed."  # The reason of the refunds that finance makes.
UNDONE = ("FAILED", "CANCELED", "RELEASED")


def without_an_order(evidence):
    references = sorted(session["reference"] or "" for session in evidence.sessions)
    wanted = sorted(name for name, order in evidence.orders.items() if "tenders" in order)
    if references != wanted:
        yield f"The sessions are {references}, but the orders were {wanted}"


def check(evidence):
    for session in evidence.sessions:
        order = evidence.orders[session["reference"]]
        for breach in (
            *_totals(session),
            *_money(evidence, session),
            *_tenders(evidence, session, order),
            *_refunds(evidence, session, order),
        ):
            yield f"{session['id']} ({session['reference']}, {session['status']}) {breach}"
    for event in evidence.feed:
        yield from _true_when_told(evidence, event)


def _totals(session):
    paid, refunded = session["status"] in PAID, session["amount_refunded"]
    taken = sum(leg["amount"] for leg in session["legs"] if leg["status"] in TAKEN)
    if session["status"] not in PAID + ENDED or session["amount_to_return"]:
        yield "is stranded"
    if taken != session["amount_captured"] or bool(taken) != paid:
        yield f"shows {session['amount_captured']} captured, and its legs {taken}"
    if paid and session["status"] != PAID[(refunded > 0) + (refunded >= taken)]:
        yield f"has refunded {refunded} of {taken}"
    for leg in session["legs"]:
        if leg["status"] not in TAKEN + UNDONE:
            yield f"has left {leg['id']} {leg['status']}"


def _money(evidence, session):
    """Follows the reference that the merchant was given, so a refund to the wrong card shows."""
    paying = {
        it["provider_reference"]: it for it in _outside_legs(session) if it["status"] in TAKEN
    }
    for payment in evidence.payments(session["reference"]):
        kept = evidence.kept(payment)
        if leg := paying.pop(payment.reference, None):
            # Only an outside refund or a dispute can stand in for the return of unused money.
            outside = _refunded_outside(payment) + evidence.withheld(payment)
            if not 0 <= _not_undone(evidence, leg) <= min(outside, payment.charged - leg["amount"]):
                yield f"shows {leg} as paying, but the providers kept {kept}"
        elif payment not in evidence.touched and kept:
            yield f"pays nothing with {payment.key}, but the providers kept {kept}"
        elif (owed := kept - evidence.withheld(payment)) > 0:
            yield f"pays nothing with {payment.key}, but its provider kept {owed}"
    yield from (f"shows {it} as paying, but the providers kept nothing" for it in paying.values())


def _not_undone(evidence, leg):
    """What a paying leg took beyond what it paid, and Paykeel did not give back itself."""
    if payment := evidence.find(leg["provider_reference"]):
        refunded = leg["amount_refunded"] - evidence.credited[leg["id"]]
        return evidence.kept(payment) + refunded - leg["amount"]
    return 0


def _refunded_outside(payment):
    refunds = [it for charge in payment.charges for it in charge.followed_by("refund")]
    return sum(it.amount for it in refunds if it.outside)


def _tenders(evidence, session, order):
    added = evidence.top_ups | evidence.fallbacks
    if (offered := sum(leg["id"] not in added for leg in session["legs"])) != len(order["tenders"]):
        yield f"has {offered} legs for {len(order['tenders'])} tenders"
    for leg, tender in evidence.tenders(session):
        hold = evidence.find(leg["provider_reference"])
        outside = hold and any(it.outside for it in hold.charges)
        if "amount" in tender and tender["amount"] < leg["amount"] and not outside:
            yield f"asked {leg['amount']} of a tender that offered {tender['amount']}"


def _refunds(evidence, session, order):
    refunds = evidence.refunds_of(session)
    asked = order["refunds"] | {it["id"]: {} for it in refunds if it["reason"] == SETTLING}
    ours = [refund["id"] for refund in refunds if refund["origin"] == "merchant"]
    if sorted(asked) != sorted(ours):
        yield f"has {len(ours)} refunds, but {len(asked)} were accepted"
    given, removed = 0, [leg["id"] for leg in session["legs"] if leg["removed"]]
    for refund in refunds:
        parts, terms = refund["parts"], asked.get(refund["id"], {})
        paid = sum(part["amount"] for part in parts if part["status"] == "SUCCEEDED")
        amount = terms.get("amount", refund["amount"])
        given += 0 if parts[0]["leg"] in removed else paid
        status = {0: "FAILED", amount: "SUCCEEDED"}.get(paid, "PARTIALLY_SUCCEEDED")
        if refund["status"] != status or sum(part["amount"] for part in parts) != amount:
            yield f"has {refund['id']} {refund['status']} with {paid} of {amount} paid"
        if refund["destination"] != terms.get("destination", "original"):
            yield f"sent {refund['id']} to {refund['destination']}"
    for leg in session["legs"]:  # Giving back money that paid for nothing refunds no order.
        if leg["status"] in TAKEN and (payment := evidence.find(leg["provider_reference"])):
            given -= min(_refunded_outside(payment), max(0, _not_undone(evidence, leg)))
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
    """What was captured outside, and the session does not show yet."""
    legs = [leg for leg in session["legs"] if leg["status"].startswith("CANCEL")]
    seen, unseen = {leg["provider_reference"]: leg["amount"] for leg in legs}, 0
    for hold in evidence.payments(session["reference"]):
        # A hold can have several captures, and any of them can be garbled for a while.
        outside = sum(it.amount for it in hold.followed_by("capture") if it.outside)
        unseen += max(0, min(outside, hold.charged - seen.get(hold.reference, 0)))
    return unseen


def _outside_legs(session):
    return [leg for leg in session["legs"] if leg["provider"] != "house"]
