"""Wallets get exactly their shares of a session, and give them back as its money goes back."""

from collections import Counter

from tests.simulation.auditor.evidence import PAID


def check(evidence):
    for session in evidence.sessions:
        if session["status"] in PAID:
            order = evidence.orders[session["reference"]]
            for breach in (*_paid(session, order), *_taken_back(evidence, session, order)):
                yield f"{session['id']} ({session['reference']}, {session['status']}) {breach}"


def kept(session):
    """What each wallet still has of it, by the session's own figures, which `check` judges."""
    shares = session["splits"] if session["status"] in PAID else ()
    return {
        it["account"]: it["amount"] - it["amount_refunded"] - it["amount_disputed"] for it in shares
    }


def _paid(session, order):
    stated, total, before = order["splits"], order["amount"], 0
    amounts = {it["id"]: it["amount"] for it in session["captures"]}
    for terms, capture in order["captures"]:
        if "splits" in terms:
            before = sum(amount for it, amount in amounts.items() if it < capture)
            stated, total = terms["splits"], before + terms["amount"]
    paid = min(session["amount_captured"], total)
    due = {it["account"]: it["amount"] * paid // total for it in stated}
    if (shown := _by_account(session["splits"])) != due:
        yield f"paid its wallets {shown}, and not {due}"


def _taken_back(evidence, session, order):
    if not session["splits"]:
        return
    shares, left = _by_account(session["splits"]), kept(session)
    paid, stays = session["amount_captured"], session["amount_refundable"]
    shares[None], left[None] = paid - sum(shares.values()), stays - sum(left.values())
    if not all(0 <= left[it] <= shares[it] for it in shares):
        yield f"keeps {stays}, and leaves {left} of the shares {shares}"
    refunds = evidence.refunds_of(session)
    stated = {name: it["splits"] for name, it in order["refunds"].items() if "splits" in it}
    if not stated:
        # Each refund part and each dispute is rounded by itself.
        rounding = sum(len(it["parts"]) + 1 for it in refunds)
        rounding += 2 * sum(it["session"] == session["id"] for it in evidence.disputes)
        if any(abs(left[it] - shares[it] * stays / paid) > rounding for it in shares):
            yield f"leaves {left} of the shares {shares}, which is out of proportion"
    given = Counter()
    for refund in refunds:
        given.update(splits := _by_account(refund["splits"]))
        if sum(splits.values()) > refund["amount"]:
            yield f"shows {splits} as taken for {refund['id']}, of {refund['amount']}"
        if refund["id"] in stated and splits != _by_account(stated[refund["id"]]):
            yield f"took {splits} for {refund['id']}, and not {stated[refund['id']]}"
    touched = evidence.touched.intersection(evidence.payments(session["reference"]))
    is_plain = not touched and all(it["status"] == "SUCCEEDED" for it in refunds)
    if is_plain and any(shares[it] - left[it] != given[it] for it in shares if it):
        yield f"leaves {left} of the shares {shares}, after refunds that took {dict(given)}"


def _by_account(splits):
    return {it["account"]: it["amount"] for it in splits}
