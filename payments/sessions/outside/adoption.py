"""Reads a leg's movements, and puts on record those that Paykeel did not ask for.

Each is recorded as a fact, under the session's lock. What follows is left to `progress`.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from outbox import entries, handlers, scheduling
from outbox.db import rows
from outbox.db.units import Unit
from outbox.dead_letters import NotApplicable
from outbox.handlers import Call, Result, Verdict
from outbox.models import Cause, Entry, State
from payments.base import money
from payments.base.failures import Failure
from payments.events import history
from payments.providers import discrepancies, movements, restored
from payments.providers.contract import Driver, Garbled, Movement, MovementType, Payment
from payments.providers.work import Action
from payments.sessions import calls, late_payments, loading, progress, takings
from payments.sessions.capturing import captures
from payments.sessions.models import Dispute, Leg, Refund, RefundPart, Session
from payments.sessions.models.legs import LegPayload, Taking
from payments.sessions.outside import comparison, disputes, leg_records, outside_refunds, reads
from payments.sessions.outside.differences import Difference, Kind
from payments.sessions.refunding import refunds

_ON_HOLD = Result(Verdict.POSTPONE, "postponed", sent=False, retry_after=10)
# A pending refund's notification may be lost, and its provider may have no feed.
_PENDING_POLL = timedelta(hours=1)


class _Reading(NamedTuple):
    state: list[object]  # Of our records, before the provider was asked.
    movements: list[Movement | Garbled]


class ReadHandler(handlers.Handler[Session]):
    def prepare(self, entries: list[Entry]) -> list[Call]:
        return [_prepare(entry) for entry in entries]

    def lock(self, unit: Unit, entries: list[Entry]) -> Mapping[str, Session]:
        sessions = loading.lock(unit, id=[entry.subject for entry in entries])
        return {session.id: session for session in sessions}

    def record(self, unit: Unit, subject: Session, entry: Entry, result: Result) -> None:
        if (reading := result.answer) is None:
            return
        session, leg = subject, calls.leg_of(subject, entry)
        unit.write()  # An answer in the same batch may have changed what is read next.
        records = leg_records.load(session, leg)
        if is_current := records.state == reading.state:
            _adopt(unit, session, leg, comparison.compare(records, reading.movements))
            _stop_waiting(session, leg)
            progress.advance(unit, session)
            entry.due_at = _next_read(unit, leg)
        if entry.hinted or not is_current:
            reads.queue(unit, session, leg)

    def on_look_up(self, unit: Unit, subject: Session, entry: Entry, result: Result) -> None:
        if result.answer is None:  # As live work it is retried, and shows if it keeps failing.
            reads.queue(unit, subject, calls.leg_of(subject, entry))
        self.record(unit, subject, entry, result)

    def on_discard(self, unit: Unit, subject: Session, entry: Entry) -> None:
        """What the provider had to tell is not lost silently: the next read closes this."""
        leg = calls.leg_of(subject, entry)
        if rows.first(
            RefundPart,
            leg_id=leg.id,
            status=RefundPart.Status.PENDING,
            adopted_from=RefundPart.Source.PROVIDER,
        ):
            raise NotApplicable("An outside refund is pending, and only this read can end it.")
        detail = "Its movements could not be read, and the read was discarded. Run `reconcile`."
        _report(unit, subject, leg, leg.id, "", detail)
        _stop_waiting(subject, leg)
        progress.advance(unit, subject)

    def moves_money(self, entry: Entry) -> bool:
        return False


def _prepare(entry: Entry) -> Call:
    # After the database went back in time, recovery first finds out what was ours.
    if restored.stage(entry.subject) == restored.Stage.CHECKING:
        return lambda: _ON_HOLD
    (session,) = rows.select(Session, id=entry.subject)
    leg = calls.leg_of(session, entry)
    state = leg_records.load(session, leg).state
    return movements.call(leg.provider_id, partial(_read, reads.payment_of(session, leg), state))


def _read(payment: Payment, state: list[object], driver: Driver) -> _Reading:
    return _Reading(state, movements.read(driver, payment))


def _adopt(unit: Unit, session: Session, leg: Leg, differences: list[Difference]) -> None:
    unfit = []
    for kind, movement, detail, record in differences:
        if kind is Kind.UNFIT or isinstance(movement, Garbled):
            unfit.append((movement.reference, detail))
        elif kind is Kind.WAITING:
            leg.read_after_answer = True
            entries.hint(unit, key=record.pk if record else [])
        elif isinstance(record, Entry):
            if not _look_up_again(unit, record):
                unfit.append((movement.reference, detail))
        elif movement.type is MovementType.CAPTURE:
            _capture(unit, session, leg, movement)
        elif movement.type is MovementType.RELEASE:
            _release(unit, session, leg)
        elif movement.type is MovementType.REFUND:
            part = record if isinstance(record, RefundPart) else None
            outside_refunds.adopt(unit, session, leg, movement, part)
        else:
            known = record if isinstance(record, Dispute) else None
            disputes.adopt(unit, session, leg, known, comparison.as_dispute(movement))
    leg.read_after_answer |= bool(unfit)  # A call of ours may yet tell what makes it fit.
    shown = [_report(unit, session, leg, leg.id, *each) for each in unfit]
    discrepancies.close_others(unit, subject=session.id, about=leg.id, keeping=shown)


def _capture(unit: Unit, session: Session, leg: Leg, capture: Movement) -> None:
    """An outside capture pays the session only if that was waiting for a manual capture."""
    late_payments.stop_asking(unit, leg)
    held, key = leg.amount, calls.key(Action.AUTHORIZE_PSP, leg)
    taking = Taking(key=key, amount=capture.amount, reference=capture.reference)
    refunded = session.amount_refunded
    takings.record_capture(unit, session, leg, taking, final=capture.final, outside=True)
    if session.is_paid and session.amount_refunded != refunded:
        refunds.restate(unit, session, [])  # An outside refund now counts towards this capture.
    is_authorized = session.status == Session.Status.AUTHORIZED
    is_merchants = is_authorized or (
        session.capturing and session.capture == Session.Capture.MANUAL
    )
    if leg.removed or session.is_paid:
        if not leg.amount_releasing:
            _end_refused_release(unit, session, leg)
    elif pending := session.pending_capture:
        captures.count_outside(session, pending, leg)
    elif not is_merchants and capture.amount != held:
        leg.failure_code = Failure.AMOUNT_MISMATCH
    elif is_authorized and not session.is_overdue(unit.now):
        session.capturing = True
    if not leg.failure_code:
        leg.provider_code = None
    excess = sum(each.amount or 0 for each in session.live_legs) - session.amount
    if is_merchants and excess > 0:
        detail = f"The provider captured {money.display(excess, session.currency)} too much."
        _report(unit, session, leg, session.id, capture.reference, detail)


def _release(unit: Unit, session: Session, leg: Leg) -> None:
    late_payments.stop_asking(unit, leg)
    _end_refused_release(unit, session, leg)
    if leg.amount_releasing:
        leg.amount_releasing = 0
        return
    leg.awaiting, leg.failure_code = "", leg.failure_code or Failure.HOLD_EXPIRED
    if leg.has_paid:
        takings.close_hold(unit, session, leg, reason=Failure.HOLD_EXPIRED, release=False)
        return
    ended = leg.finish_release if leg.status == Leg.Status.RELEASING else leg.lose_hold
    history.transition(unit, ended, within=session, reason=Failure.HOLD_EXPIRED)


def _end_refused_release(unit: Unit, session: Session, leg: Leg) -> None:
    """The hold is gone, so support has nothing left to do about it."""
    for entry in unit.lock(Entry, subject=session.id, action=Action.RELEASE_HOLD):
        if entry.cause == Cause.REFUSED and LegPayload.of(entry).leg == leg.id:
            entry.end(State.REPLACED, unit.now)


def _stop_waiting(session: Session, leg: Leg) -> None:
    """If no outside capture explains the refusal of ours, it is a decline after all."""
    if leg.awaiting == movements.ACTION:
        leg.awaiting = ""
        if not leg.captured_at_once:
            was_made = leg.provider_code == late_payments.ALREADY_CAPTURED
            failure = Failure.DECLINED if was_made else Failure.AMOUNT_TOO_LARGE
            history.amend(leg, within=session, failure_code=failure)


def _look_up_again(unit: Unit, finished: Entry) -> bool:
    """A refund of ours has failed since. Its own entry records that, unless a person repaid it."""
    entry = unit.lock_one(Entry, finished.key)
    if entry.state != State.DONE:
        return False
    entry.due_at = entry.due_at or unit.now
    return bool(entries.hint(unit, key=entry.key))


def _next_read(unit: Unit, leg: Leg) -> datetime | None:
    """An outside refund is watched as ours are, since it too can fail later."""
    if not leg.amount_adopted:
        return None
    unit.write()
    times = []
    for refund in rows.select(Refund, session_id=leg.session_id, origin=Refund.Origin.PROVIDER):
        if refund.status == Refund.Status.PENDING:
            times.append(unit.now + _PENDING_POLL)
        elif refund.status == Refund.Status.SUCCEEDED:
            times += [refund.created_at + age for age in scheduling.WATCH]
    return min((at for at in times if at > unit.now), default=None)


def _report(unit: Unit, session: Session, leg: Leg, about: str, reference: str, detail: str) -> str:
    return discrepancies.report(
        unit,
        merchant_id=session.merchant_id,
        provider_id=leg.provider_id,
        subject=session.id,
        about=about,
        reference=reference,
        detail=detail,
    ).id
