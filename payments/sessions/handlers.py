"""The outbox's handler for every call that a session makes."""

from collections.abc import Mapping
from datetime import datetime

from outbox.db import rows
from outbox.db.units import Unit
from outbox.handlers import Result, Verdict
from outbox.models import UNFINISHED, Entry
from payments.base.failures import Failure
from payments.events import history
from payments.providers import movements, recovery, results, tries
from payments.providers.contract import Answer, Status
from payments.providers.handlers import ProviderHandler, Tender
from payments.providers.work import Action
from payments.sessions import (
    answers,
    calls,
    events,
    fallbacks,
    late_payments,
    loading,
    progress,
    returns,
    takings,
    tenders,
)
from payments.sessions.late_payments import ALREADY_CAPTURED
from payments.sessions.models import Leg, Refund, Session
from payments.sessions.models.legs import LegPayload
from payments.sessions.outside import reads
from payments.sessions.refunding import refunds

_ANSWERS = {
    Action.DEBIT_GIFT: answers.record_debit,
    Action.AUTHORIZE_PSP: answers.record_authorization,
    Action.RELEASE_HOLD: answers.record_release,
}
ACTIONS = [Action.CHECK_BALANCE, Action.CAPTURE_PSP, Action.CANCEL_GIFT, Action.REFUND, *_ANSWERS]


class SessionHandler(ProviderHandler[Session]):
    def tenders(self, entries: list[Entry]) -> list[Tender]:
        leg_ids = [LegPayload.of(entry).leg for entry in entries]
        legs = rows.by_id(Leg, leg_ids)
        # A balance that is read while another session gives money back to the card is too low.
        unsized = [leg for leg in legs.values() if leg.awaiting == Action.CHECK_BALANCE]
        waiting = {leg.id for leg in returns.awaiting_repayment(unsized)}
        return [
            _tender(legs[leg_id], entry, ready=leg_id not in waiting)
            for leg_id, entry in zip(leg_ids, entries, strict=True)
        ]

    def lock(self, unit: Unit, entries: list[Entry]) -> Mapping[str, Session]:
        sessions = loading.lock(unit, id=[entry.subject for entry in entries])
        return {session.id: session for session in sessions}

    def record(self, unit: Unit, subject: Session, entry: Entry, result: Result) -> None:
        session, answer, payload = subject, result.answer, LegPayload.of(entry)
        leg = calls.leg_of(session, entry)
        action_url = session.action_url
        if answer and late_payments.follow(unit, session, leg, entry, answer):
            return
        if entry.action == Action.AUTHORIZE_PSP and fallbacks.follow_try(
            unit, session, leg, entry, result
        ):
            answer = None
        elif entry.action == Action.CHECK_BALANCE:
            if result.verdict is Verdict.DONE:
                answers.record_balance(unit, session, leg, answer)
        elif answer and payload.refund:
            refunds.record(unit, session, leg, payload.refund, answer, key=entry.key)
        elif answer and entry.action == Action.CAPTURE_PSP:
            answers.record_capture(unit, session, leg, entry, answer)
        elif answer and entry.action in _ANSWERS:
            _ANSWERS[Action(entry.action)](unit, session, leg, answer)
        elif answer:
            answers.record_undo(unit, session, leg, entry, answer)
        if isinstance(answer, Answer):
            _read_if_needed(unit, session, leg, entry, answer)
        progress.advance(unit, session)
        if session.action_url not in (None, action_url):
            history.announce(unit, events.ACTION_REQUIRED, session)
        is_refused = payload.undo and answer and answer.status is Status.DECLINED
        if is_refused and session.amount_to_return and not tries.gave_way(result):
            history.announce(unit, events.RETURN_FAILED, session)

    def on_look_up(self, unit: Unit, subject: Session, entry: Entry, result: Result) -> None:
        super().on_look_up(unit, subject, entry, result)
        if isinstance(result.answer, results.Contradiction):
            reads.queue(unit, subject, calls.leg_of(subject, entry), reason="contradicted")

    def awaited_until(self, subject: Session, entry: Entry, result: Result) -> datetime | None:
        """A shopper waits for all that an open session does, except a merchant's own capture."""
        if result.outcome == Status.REQUIRES_ACTION:
            return None  # It is the shopper's turn, and their return is a hint to look up.
        manual = subject.capturing and subject.capture == Session.Capture.MANUAL
        going_on = subject.is_collecting or subject.status == Session.Status.PROCESSING
        return subject.expires_at if going_on and not manual else None

    def on_new_reference(self, unit: Unit, subject: Session, entry: Entry) -> None:
        payload, reference = LegPayload.of(entry), entry.reference or None
        leg = calls.leg_of(subject, entry)
        if payload.refund:
            refund = unit.lock_one(Refund, payload.refund)
            (part,) = [unit.track(part) for part in refund.parts if part.key == entry.key]
            history.amend(part, within=refund, provider_reference=reference)
        elif entry.action == Action.CAPTURE_PSP:
            takings.correct_reference(leg, entry.key, entry.reference)
        elif leg.recorded_undos and payload.undo:
            leg.recorded_undos = [
                undo | {"reference": entry.reference} if undo["key"] == entry.key else undo
                for undo in leg.undos
            ]
        elif entry.action in (Action.DEBIT_GIFT, Action.AUTHORIZE_PSP):
            history.amend(leg, within=subject, provider_reference=reference)

    def on_discard(self, unit: Unit, subject: Session, entry: Entry) -> None:
        answers.record_balance_discarded(unit, subject, calls.leg_of(subject, entry))
        progress.advance(unit, subject)


def _read_if_needed(unit: Unit, session: Session, leg: Leg, entry: Entry, answer: Answer) -> None:
    """A refusal of what follows a payment may mean that somebody else was there first."""
    is_refused = answer.status is Status.DECLINED and LegPayload.of(entry).original_key
    is_final = answer.status in (Status.SUCCEEDED, Status.DECLINED)
    if not (is_refused or (is_final and leg.read_after_answer)):
        return
    leg.read_after_answer = False
    queued = reads.queue(unit, session, leg, reason="refused" if is_refused else "answered")
    # We never ask for more than we know to be held, so too much means that a part has been taken.
    is_overtaken = answer.code == ALREADY_CAPTURED or answer.failure == Failure.AMOUNT_TOO_LARGE
    if queued and entry.action == Action.CAPTURE_PSP and is_overtaken:
        leg.awaiting, leg.failure_code = movements.ACTION, None
    elif queued and entry.action == Action.AUTHORIZE_PSP and leg.removed and answer.captured:
        # Some of it may have gone back, so its undo waits. Recovery needs that to look it up.
        leg.awaiting = "" if unit.actor == recovery.ACTOR else movements.ACTION


def _tender(leg: Leg, entry: Entry, *, ready: bool) -> Tender:
    if entry.destination != leg.provider_id:  # Recovery asks about a fallback that has no leg yet.
        (other,) = [f for f in tenders.fallbacks_of(leg) if f["provider_id"] == entry.destination]
        return Tender(other["token"], other["options"])
    token, pin = (secret.reveal() if secret else None for secret in (leg.token, leg.pin))
    has_fallback = entry.action == Action.AUTHORIZE_PSP and leg.fallbacks is not None
    return Tender(token, leg.driver_options, ready, pin, has_fallback, _fits(leg, entry))


def _fits(leg: Leg, entry: Entry) -> bool:
    """False for money going back that the shopper has since had another way."""
    if entry.action not in (Action.REFUND, Action.CANCEL_GIFT) or entry.state not in UNFINISHED:
        return True
    asked = LegPayload.of(entry)
    if asked.undo:
        return returns.still_owes(leg, asked.amount or 0)
    if not (asked.refund and (entry.first_sent_at or leg.amount_disputed or leg.amount_adopted)):
        return True
    (session,) = rows.select(Session, id=entry.subject)
    return not refunds.excess(session, calls.leg_of(session, entry))
