"""The three ways to settle what a shopper still lacks after a refund has failed.

Each takes a locked session. `debts` has what settles it without anybody asking.
"""

from collections import Counter

from outbox.db.units import Unit
from outbox.models import Cause, Entry, State
from payments.providers import resolutions
from payments.sessions.models import Refund, Session
from payments.sessions.refunding import debts, refunds
from payments.sessions.refunding.allocation import Share
from payments.sessions.shares import payers


def owed(session: Session) -> list[Share]:
    """What each leg should have got back, or another leg if later refunds have used that one up."""
    parts = debts.failed_parts(session)
    left = min(sum(part.amount_owed for part in parts), session.amount_refundable)
    own = [
        (leg, part.amount_owed) for part in parts for leg in session.legs if leg.id == part.leg_id
    ]
    amounts = Counter[str]()
    for leg, wanted in [*own, *((leg, left) for leg in session.live_legs)]:
        amount = min(wanted, left, leg.amount_refundable - amounts[leg.id])
        amounts[leg.id] += amount
        left -= amount
    return [Share(leg, amounts[leg.id]) for leg in session.legs if amounts[leg.id]]


def preview_wallets(session: Session) -> dict[str, int]:
    """What each wallet would pay, were it refunded again or by hand."""
    amount = sum(part for _, part in owed(session))
    return refunds.preview_wallets(session, amount, splits=_splits(session, amount))


def refund_again(unit: Unit, session: Session, *, reason: str) -> Refund:
    for leg, amount in (shares := owed(session)):
        refunds.preview(session, amount=amount, leg_id=leg.id)  # Checks the provider's rules.
    return _request(unit, session, shares, reason)


def repay(unit: Unit, session: Session, *, reference: str, reason: str) -> Refund:
    """Records a refund that was made another way, so that the money cannot go back twice.

    Its calls are never sent: each is entered as refused, and then as repaid by hand.
    """
    refund = _request(unit, session, owed(session), reason)
    for part in refund.parts:
        entry = unit.lock_one(Entry, part.key)
        entry.end(State.DEAD, unit.now, cause=Cause.REFUSED)
        unit.write()
        resolutions.repay(unit, entry.key, reference=reference, reason=reason)
    return refund


def waive(unit: Unit, session: Session) -> None:
    """The shopper is no longer owed it. The merchant can still refund it."""
    for part in debts.failed_parts(session):
        unit.track(part).amount_made_good = part.amount


def _request(unit: Unit, session: Session, shares: list[Share], reason: str) -> Refund:
    splits = _splits(session, sum(part for _, part in shares))
    return refunds.request(unit, session, shares, splits=splits, is_retry=True, reason=reason)


def _splits(session: Session, amount: int) -> dict[str, int] | None:
    return payers.as_before(session, debts.failed_parts(session), amount)
