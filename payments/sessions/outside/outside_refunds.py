"""Refunds that were made at the provider. Each is a refund like ours, with no call behind it."""

from outbox.db import rows
from outbox.db.units import Unit
from payments.base import money
from payments.base.errors import Code, Refusal, not_found
from payments.events import history
from payments.providers.contract import Answer, Movement, Status
from payments.sessions import progress, takings
from payments.sessions.models import Leg, Refund, RefundPart, Session
from payments.sessions.outside import by_hand, reads
from payments.sessions.outside.leg_records import STATUS_OF_PART
from payments.sessions.refunding import debts, refunds
from payments.sessions.refunding.allocation import Share

Source = RefundPart.Source


def adopt(
    unit: Unit, session: Session, leg: Leg, movement: Movement, known: RefundPart | None
) -> None:
    """Records a refund that the provider reports. `known` is its part, if it has one yet."""
    if known is None:
        part = _add(unit, session, leg, movement.amount, Source.PROVIDER, reason=None)
        part.taking = takings.index_of(leg, movement.original_reference)
    else:
        part = unit.track(known)
        part.adopted_from = part.adopted_from and Source.PROVIDER
    refund = unit.lock_one(Refund, part.refund_id)
    history.amend(part, within=refund, provider_reference=movement.reference)
    if movement.status not in (STATUS_OF_PART[part.status], Status.PENDING):
        answer = Answer(Status(movement.status), movement.reference, code=movement.reason)
        refunds.record(unit, session, leg, part.refund_id, answer)


def enter(
    unit: Unit,
    session: Session,
    leg_id: str,
    *,
    amount: int,
    reference: str,
    reason: str | None = None,
) -> Refund:
    """Finance records one that has succeeded. If its provider reports it later, it counts once."""
    leg = by_hand.paid_leg(session, leg_id)
    by_hand.check_amount(amount)
    known = [part.provider_reference for part in rows.select(RefundPart, leg_id=leg.id)]
    reference = by_hand.new_reference(reference, known + [undo["reference"] for undo in leg.undos])
    if amount > (left := max(0, leg.amount_taken - leg.amount_adopted)):
        detail = f"The provider can have refunded at most {money.display(left, session.currency)}."
        raise Refusal(Code.REFUND_EXCEEDS_CAPTURED, detail, field="amount")
    part = _add(unit, session, leg, amount, Source.STAFF, reason=reason)
    refunds.record(unit, session, leg, part.refund_id, Answer(Status.SUCCEEDED, reference))
    progress.advance(unit, session)
    reads.queue(unit, session, leg, reason="entered by hand")
    return unit.lock_one(Refund, part.refund_id)


def enter_failure(unit: Unit, session: Session, refund_id: str) -> Refund:
    """One that was entered by hand has bounced, or was a mistake. Its reference is free again."""
    found = unit.lock(Refund, id=refund_id, session_id=session.id)
    if not found:
        raise not_found("refund of this session")
    part = found[0].parts[0]
    if part.adopted_from != Source.STAFF or part.status != RefundPart.Status.SUCCEEDED:
        detail = "Only a succeeded refund that was entered by hand can be marked as failed."
        raise Refusal(Code.INVALID_STATE, detail)
    leg = by_hand.paid_leg(session, part.leg_id)
    refunds.record(unit, session, leg, refund_id, Answer(Status.DECLINED))
    progress.advance(unit, session)
    reads.queue(unit, session, leg, reason="entered by hand")
    return found[0]


def _add(
    unit: Unit, session: Session, leg: Leg, amount: int, source: str, *, reason: str | None
) -> RefundPart:
    unit.write()  # It may make good a refund that failed a moment ago.
    refund = refunds.create(
        unit, session, [Share(leg, amount)], reason=reason, origin=Refund.Origin.PROVIDER
    )
    (part,) = refund.parts
    part.adopted_from = source
    to_undo_before = leg.amount_to_undo
    leg.amount_adopted += amount
    leg.amount_adopting += amount
    leg.recorded_undos = leg.undos
    # What it gives back of money that paid for nothing makes no refund good.
    of_payment = 0 if leg.removed else amount - (to_undo_before - leg.amount_to_undo)
    debts.count_new_refund(unit, session, [Share(leg, of_payment)])
    session.version += 1
    return part
