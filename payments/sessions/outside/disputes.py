"""Disputes, as their provider reports them or as finance enters them. The session is locked."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from outbox.db import rows
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal, invalid, not_found
from payments.base.guards import ERASED
from payments.events import history
from payments.sessions import events, progress
from payments.sessions.models import Dispute, Leg, Session
from payments.sessions.outside import by_hand, reads
from payments.sessions.refunding import debts

Status = Dispute.Status
_DECISIONS = {Status.WON: events.DISPUTE_WON, Status.LOST: events.DISPUTE_LOST}
_SHOWN = ("amount", "reason", "respond_by", "provider_reference")


def adopt(
    unit: Unit,
    session: Session,
    leg: Leg,
    known: Dispute | None,
    fields: Mapping[str, Any],
    *,
    note: str = "",
) -> Dispute:
    """Opens a dispute with these fields, or gives them to the one that is `known`."""
    withheld = known.amount_withheld if known else 0
    if known:
        dispute = _update(unit, session, unit.track(known), dict(fields), note)
    else:
        dispute = _open(unit, session, leg, fields, note)
    if dispute.amount_withheld != withheld:
        leg.amount_disputed += dispute.amount_withheld - withheld
        leg.recorded_undos = leg.undos
        session.version += 1
    return dispute


def enter(
    unit: Unit,
    session: Session,
    leg_id: str,
    *,
    amount: int,
    reference: str,
    status: str = Status.OPEN,
    reason: str | None = None,
    respond_by: datetime | None = None,
    note: str = "",
) -> Dispute:
    """Finance records one. If its provider reports it later, it counts once."""
    leg = by_hand.paid_leg(session, leg_id)
    known: list[str | None] = [d.provider_reference for d in rows.select(Dispute, leg_id=leg.id)]
    fields = {
        "status": status,
        "amount": amount,
        "reason": reason or None,
        "respond_by": respond_by,
        "provider_reference": by_hand.new_reference(reference, known),
        "by_hand": True,
    }
    return _by_hand(unit, session, leg, None, fields, note)


def amend(
    unit: Unit, session: Session, dispute_id: str, *, note: str = "", **changes: Any
) -> Dispute:
    """`changes` are to its `status`, `amount`, `reason` or `respond_by`."""
    dispute = rows.first(Dispute, id=dispute_id, session_id=session.id)
    if dispute is None:
        raise not_found("dispute of this session")
    if not dispute.by_hand:
        raise Refusal(
            Code.INVALID_STATE, "Its provider reports this dispute, and keeps it current."
        )
    return _by_hand(
        unit, session, by_hand.paid_leg(session, dispute.leg_id), dispute, changes, note
    )


def _by_hand(
    unit: Unit, session: Session, leg: Leg, known: Dispute | None, fields: dict[str, Any], note: str
) -> Dispute:
    by_hand.check_amount(fields.get("amount", 1))
    if fields.get("status", Status.OPEN) not in Status.values:
        raise invalid("status", f"Choose from: {', '.join(Status.values)}.")
    dispute = adopt(unit, session, leg, known, fields, note=note)
    progress.advance(unit, session)
    reads.queue(unit, session, leg, reason="entered by hand")
    return dispute


def _open(unit: Unit, session: Session, leg: Leg, fields: Mapping[str, Any], note: str) -> Dispute:
    dispute = Dispute(
        merchant_id=session.merchant_id,
        session_id=session.id,
        leg_id=leg.id,
        currency=session.currency,
        created_at=unit.now,
        **fields,
    )
    history.create(unit, dispute, reason=note)
    history.announce(unit, events.DISPUTE_OPENED, dispute, subject=session.id)
    if decision := _DECISIONS.get(dispute.status):
        history.announce(unit, decision, dispute, subject=session.id)
    return dispute


def _update(
    unit: Unit, session: Session, dispute: Dispute, fields: dict[str, Any], note: str
) -> Dispute:
    status = fields.pop("status", dispute.status)
    if dispute.reason == ERASED:
        fields.pop("reason", None)  # Or the provider's next word on it would bring it back.
    is_news = any(getattr(dispute, name) != fields[name] for name in _SHOWN if name in fields)
    if status != dispute.status or fields.get("amount", dispute.amount) != dispute.amount:
        debts.uncover(unit, dispute)
    for name, value in fields.items():
        setattr(dispute, name, value)
    if status != dispute.status:
        transitions = {
            Status.INQUIRY: dispute.inquire,
            Status.OPEN: dispute.open,
            Status.WON: dispute.win,
            Status.LOST: dispute.lose,
        }
        history.transition(unit, transitions[status], reason=note)
        event = _DECISIONS.get(status, events.DISPUTE_UPDATED)
        history.announce(unit, event, dispute, subject=session.id)
    elif is_news:
        history.announce(unit, events.DISPUTE_UPDATED, dispute, subject=session.id)
    return dispute
