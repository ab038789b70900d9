"""Gives back what removed legs took and what captures left unused, and counts what is owed."""

from django.db.models import Q

from outbox import entries
from outbox.db import rows
from outbox.db.units import Unit
from outbox.models import UNFINISHED, Cause, Entry, State
from payments.events import history
from payments.providers import movements
from payments.providers.work import Action
from payments.sessions import calls, events, takings
from payments.sessions.models import Leg, Session
from payments.sessions.models.legs import LegPayload

NOT_CAPTURED = "not captured"
# The calls that have to end before a gift card's money is back.
_REPAYING = [Action.DEBIT_GIFT, Action.CANCEL_GIFT, Action.REFUND]
_REASONS: dict[str, str] = {
    Session.Status.ROLLING_BACK: "rollback",
    Session.Status.EXPIRED: "expired",
    Session.Status.CANCELED: "canceled",
}


def remove(session: Session, legs: list[Leg]) -> None:
    for leg in legs:
        leg.removed = True
        session.version += 1


def undo_removed_legs(unit: Unit, session: Session) -> None:
    owed = 0
    reason = NOT_CAPTURED if session.has_captures else _REASONS.get(session.status, "removed")
    for leg in session.legs:
        if leg.removed:
            _undo(unit, session, leg, reason)
        elif leg.amount_unused:
            _send_what_is_owed(unit, session, leg, reason)
        owed += leg.amount_to_return
    was_owed = session.amount_to_return
    history.amend(session, amount_to_return=owed)
    session.owed_since = (session.owed_since or unit.now) if owed else None
    if was_owed and not owed:
        history.announce(unit, events.FUNDS_RETURNED, session)


def return_unused(unit: Unit, session: Session, leg: Leg) -> None:
    """Starts giving back what a live leg took beyond what it has paid."""
    if amount := _amount_to_send(leg):
        _cancel(unit, session, leg, amount, reason=NOT_CAPTURED)


def still_owes(leg: Leg, amount: int) -> bool:
    """Whether outside refunds and disputes have left that much to give back."""
    return not (leg.amount_disputed or leg.amount_adopted) or amount <= _amount_to_send(leg)


def awaiting_repayment(legs: list[Leg]) -> list[Leg]:
    """Those whose gift card or wallet any session is giving money back to. It takes no lock.

    A dead letter does not count, or one refused return would stop the card from ever paying.
    """
    if not legs:
        return []
    last4 = [leg.last4 for leg in legs]
    alike = Q(type=Leg.Type.GIFT_CARD, last4__in=last4)
    if None in last4:
        alike |= Q(last4=None)
    owed = Leg.objects.filter(
        alike,
        Q(removed=True) | Q(amount_unused__gt=0),
        session__owed_since__isnull=False,
        provider_id__in={leg.provider_id for leg in legs},
    )
    others = [it for it in owed if it.may_hold_money and any(map(it.is_same_tender, legs))]
    if not others:
        return []
    # An undo that is replayed or replaced has another key, so they are found by their leg.
    live = rows.select(
        Entry, subject=[it.session_id for it in others], action=_REPAYING, state=State.LIVE
    )
    busy = {asked.leg for asked in map(LegPayload.of, live) if not asked.refund}
    return [leg for it in others if it.id in busy for leg in legs if leg.is_same_tender(it)]


def _undo(unit: Unit, session: Session, leg: Leg, reason: str) -> None:
    if leg.awaiting == movements.ACTION:
        return  # Money has moved outside, and the read will say how much.
    if leg.awaiting:
        harmless = leg.awaiting == Action.CHECK_BALANCE
        if not entries.withdraw(unit, calls.awaited_key(unit, leg), even_if_sent=harmless):
            return  # It may have gone through. `advance` runs again when it is answered.
        leg.awaiting = ""
    if leg.status == Leg.Status.HELD and leg.has_paid:
        takings.close_hold(unit, session, leg, reason=reason, release=True)
    match leg.status:
        case Leg.Status.PENDING:
            history.transition(unit, leg.drop, within=session, reason=leg.failure_code or reason)
        case Leg.Status.REQUIRES_ACTION | Leg.Status.HELD:
            if leg.status == Leg.Status.REQUIRES_ACTION:
                # The release ends an open challenge and a hold alike, so stop polling for which.
                entries.withdraw(unit, calls.key(Action.AUTHORIZE_PSP, leg), even_if_sent=True)
            leg.action_url = ""
            history.transition(unit, leg.start_release, within=session, reason=reason)
            calls.release(unit, session, leg, reason=reason)
        case Leg.Status.CAPTURED:
            history.transition(unit, leg.start_cancel, within=session, reason=reason)
            if amount := _amount_to_send(leg):
                _cancel(unit, session, leg, amount, reason=reason)
            elif not leg.amount_to_undo:
                history.transition(unit, leg.finish_cancel, within=session)
        case Leg.Status.CANCELING | Leg.Status.CANCELED if leg.recorded_undos is not None:
            _undo_the_rest(unit, session, leg, reason)


def _undo_the_rest(unit: Unit, session: Session, leg: Leg, reason: str) -> None:
    """Outside refunds and disputes change what is owed, both ways, even once it has been paid."""
    if leg.status == Leg.Status.CANCELED:
        if not leg.amount_to_undo:
            return
        history.transition(unit, leg.start_cancel, within=session, reason="taken_back")
    if not (_send_what_is_owed(unit, session, leg, reason) or leg.amount_to_undo):
        history.transition(unit, leg.finish_cancel, within=session)


def _send_what_is_owed(unit: Unit, session: Session, leg: Leg, reason: str) -> bool:
    """Replaces an undo of the wrong amount if it can, and says whether one is under way."""
    # The usual undo is the leg's only one and gives back all of it, which needs no query.
    whole = leg.amount if leg.removed else leg.amount_unused
    is_usual = [undo["amount"] for undo in leg.undos] == [whole]
    unfinished = [] if is_usual else _unfinished_undos(unit, session, leg)
    amount = _amount_to_send(leg)
    due = takings.next_undo(leg, amount).share.amount
    if sum(LegPayload.of(entry).amount or 0 for entry in unfinished) != due:
        unfinished = [entry for entry in unfinished if not _take_back(unit, entry)]
    if amount and not unfinished:
        _cancel(unit, session, leg, amount, reason=reason, again=True)
    return bool(amount or unfinished)


def _cancel(
    unit: Unit, session: Session, leg: Leg, amount: int, *, reason: str, again: bool = False
) -> None:
    share, taking = takings.next_undo(leg, amount)
    calls.cancel(unit, session, leg, share.amount, reason=reason, again=again, taking=taking)


def _amount_to_send(leg: Leg) -> int:
    """An outside refund that is pending is still owed, but is not sent a second time."""
    return max(0, leg.amount_to_undo - leg.amount_refunding) if leg.removed else leg.amount_to_undo


def _unfinished_undos(unit: Unit, session: Session, leg: Leg) -> list[Entry]:
    unit.write()
    found = unit.lock(Entry, subject=session.id, action=[Action.CANCEL_GIFT, Action.REFUND])
    unfinished = ((e, LegPayload.of(e)) for e in found if e.state in UNFINISHED)
    return [entry for entry, asked in unfinished if asked.leg == leg.id and not asked.refund]


def _take_back(unit: Unit, undo: Entry) -> bool:
    """A call that may still go through is left alone."""
    if undo.cause == Cause.REFUSED:
        undo.end(State.REPLACED, unit.now)
        return True
    return entries.withdraw(unit, undo.key)
