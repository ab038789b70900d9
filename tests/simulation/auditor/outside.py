"""The provider's word is recorded, and money goes back once: all its ways back share one cap."""

from collections import Counter

from tests.simulation.auditor.evidence import PAID, TAKEN

_PART_STATUSES = {"succeeded": "SUCCEEDED", "declined": "FAILED"}


def check(evidence):
    legs = {leg["id"]: leg for session in evidence.sessions for leg in session["legs"]}
    yield from _refunds(evidence, legs)
    yield from _disputes(evidence, legs)
    yield from _discrepancies(evidence)
    overpaid = {it["data"]["id"] for it in evidence.feed if it["type"] == "session.overpaid"}
    for session in evidence.sessions:
        for breach in (*_totals(evidence, session, overpaid), *_cap(evidence, session)):
            yield f"{session['id']} ({session['reference']}, {session['status']}) {breach}"


def _refunds(evidence, legs):
    """Each refund is on record once, under the right origin."""
    made = Counter(
        (it.reference, it.payment.reference, it.amount, _PART_STATUSES.get(it.status))
        for it in evidence.operations
        if it.outside and it.type == "refund"
    )
    shown = Counter(
        (
            it["provider_reference"],
            legs[it["leg"]]["provider_reference"],
            it["amount"],
            it["status"],
        )
        for refund in evidence.refunds
        if refund["origin"] == "provider"
        for it in refund["parts"]
    )
    # One that finance entered and then marked as failed gives up its reference.
    failed = {(None, *it[1:]) for it in made if it[-1] == "FAILED"}
    for it in made - shown:
        if it[0] not in evidence.unreported:
            yield f"The outside refund {it} is not on record"
    for it in shown - made:
        if it not in failed:
            yield f"The outside refund {it} is not in the books"


def _disputes(evidence, legs):
    made = Counter(
        (it.reference, it.payment.reference, it.amount, it.status.upper())
        for it in evidence.chargebacks
    )
    shown = Counter(
        (
            it["provider_reference"],
            legs[it["leg"]]["provider_reference"],
            it["amount"],
            it["status"],
        )
        for it in evidence.disputes
    )
    yield from (f"The dispute {it} is not on record" for it in made - shown)
    yield from (f"The dispute {it} is not in the books" for it in shown - made)
    for dispute in evidence.disputes:
        events = [it for it in evidence.feed if it["data"]["id"] == dispute["id"]]
        types = [it["type"] for it in events]
        if types.count("dispute.opened") != 1 or types[0] != "dispute.opened":
            yield f"{dispute['id']} has the events {types}"
        elif any(events[-1]["data"][name] != dispute[name] for name in ("status", "amount")):
            yield f"{dispute['id']} changed after its last event"


def _discrepancies(evidence):
    """Support is shown all that cannot be read, and is left with no false alarm."""
    shown = {reference for reference, _ in evidence.discrepancies}
    yield from (f"Nobody was told of {it}" for it in evidence.nonsense if it not in shown)
    for reference, detail in evidence.discrepancies:
        if reference not in evidence.nonsense:
            yield f"Support is left with a false alarm about {reference}: {detail}"


def _totals(evidence, session, announced):
    payments = evidence.payments(session["reference"])
    disputed = sum(evidence.withheld(it) for it in payments)
    if session["amount_disputed"] != disputed:
        yield f"shows {session['amount_disputed']} disputed, but the banks hold {disputed}"
    left = _left(evidence, session)
    # A tender that pays for nothing has had all its money back. Any more is too much.
    paying = [leg["provider_reference"] for leg in session["legs"] if leg["status"] in TAKEN]
    others = [it for it in payments if it.reference not in paying]
    kept = sum(left.values()) + sum(evidence.kept(it) - evidence.withheld(it) for it in others)
    if session["amount_overpaid"] != max(0, -kept):
        yield f"shows {session['amount_overpaid']} overpaid, but the books keep {kept}"
    if kept < 0 and session["id"] not in announced:
        yield "is overpaid, and no event said so"
    if session["amount_refundable"] != max(0, kept):
        yield f"shows {session['amount_refundable']} refundable, but the books keep {kept}"
    its = [it for it in evidence.chargebacks if it.payment in payments]
    room = max(0, sum(left.values()) + sum(it.amount for it in its if it.status == "open"))
    if (owed := evidence.owed.get(session["id"], 0)) > room:
        yield f"owes {owed} for failed refunds, but at most {room} can ever be refunded"
    if (offer := evidence.offers.get(session["id"])) is not None:
        within = all(amount <= left[leg] for leg, amount in offer.items())
        if not within or sum(offer.values()) != max(0, kept):
            yield f"offers to refund {offer}, but the books keep {kept}, of which {left}"


def _left(evidence, session):
    """What each paying leg has not given back. The house keeps no books but Paykeel's."""
    left = {}
    for leg in session["legs"]:
        if leg["status"] in TAKEN and leg["provider"] == "house":
            left[leg["id"]] = leg["amount"] - leg["amount_refunded"]
        elif leg["status"] in TAKEN and (payment := evidence.find(leg["provider_reference"])):
            left[leg["id"]] = evidence.kept(payment) - evidence.withheld(payment)
            left[leg["id"]] -= evidence.credited[leg["id"]]
    return left


def _cap(evidence, session):
    """No refund was accepted beyond the cap, by what the merchant had already been told.

    Only money that stayed with the shopper from then on is counted, so no race excuses a breach.
    """
    if session["status"] not in PAID:
        return
    order, given = evidence.orders[session["reference"]], 0
    refunds = {it["id"]: it for it in evidence.refunds if it["session"] == session["id"]}
    # What went back on a removed leg only lowers that leg's return.
    removed = {leg["id"] for leg in session["legs"] if leg["status"] not in TAKEN}
    records = [*evidence.disputes, *(part for it in refunds.values() for part in it["parts"])]
    aside = {it["provider_reference"] for it in records if it["leg"] in removed}
    # So does what went back of the money that a short capture left unused.
    unused = sum(
        payment.charged - leg["amount"]
        for leg in session["legs"]
        if leg["status"] in TAKEN and (payment := evidence.find(leg["provider_reference"]))
    )
    for refund_id, heard in order["heard"].items():
        if refund := refunds.get(refund_id):
            outside = sum(_gone_for_good(evidence, it) for it in heard if it not in aside)
            gone = given + max(0, outside - unused)
            if refund["amount"] + gone > session["amount_captured"]:
                yield f"accepted {refund_id} of {refund['amount']}, when {gone} had gone back"
            given += sum(it["amount"] for it in refund["parts"] if it["status"] == "SUCCEEDED")


def _gone_for_good(evidence, reference):
    if refund := evidence.find(reference):
        return refund.amount if refund.status == "succeeded" else 0
    (dispute,) = [it for it in evidence.chargebacks if it.reference == reference]
    amounts = [withheld for _, withheld in dispute.history]
    return min(amounts[1:] or [0]) if not amounts[0] else min(amounts)
