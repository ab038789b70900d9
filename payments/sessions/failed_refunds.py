"""The three ways to settle what a shopper still lacks after a refund has failed.

Each takes a locked session. Any later refund by the merchant counts towards it too.
"""

from outbox.db.units import Unit
from outbox.models import Cause, Entry, State
from payments.providers import resolutions
from payments.sessions import refunds
from payments.sessions.allocation import Share
from payments.sessions.models import Refund, Session


def owed(session: Session) -> list[Share]:
    """What each leg should have got back, and did not."""
    parts = refunds.failed_parts(session)
    lacking = [
        (leg, sum(p.amount_owed for p in parts if p.leg_id == leg.id)) for leg in session.legs
    ]
    shares, left = [], session.amount_refundable
    for leg, amount in lacking:
        shares.append(Share(leg, min(amount, leg.amount_refundable, left)))
        left -= shares[-1].amount
    return [share for share in shares if share.amount]


def refund_again(unit: Unit, session: Session, *, reason: str) -> Refund:
    for leg, amount in (shares := owed(session)):
        refunds.preview(session, amount=amount, leg_id=leg.id)  # Checks the provider's rules.
    return refunds.request(unit, session, shares, reason=reason)


def repay(unit: Unit, session: Session, *, reference: str, reason: str) -> Refund:
    """Records a refund that was made another way, so that the money cannot go back twice.

    Its calls are never sent: each is entered as refused, and then as repaid by hand.
    """
    refund = refunds.request(unit, session, owed(session), reason=reason)
    for part in refund.parts:
        entry = unit.lock_one(Entry, part.key)
        entry.end(State.DEAD, unit.now, cause=Cause.REFUSED)
        unit.write()
        resolutions.repay(unit, entry.key, reference=reference, reason=reason)
    return refund


def waive(unit: Unit, session: Session) -> None:
    """The shopper is no longer owed it. The merchant can still refund it."""
    for part in refunds.failed_parts(session):
        unit.track(part).amount_made_good = part.amount
