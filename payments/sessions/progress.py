"""Looks at a whole session, and decides what comes next.

Requests, providers' answers and the sweeper each change one fact and then call `advance`. Nothing
else starts a leg's next step, so the order in which facts arrive does not matter, and calling it
when nothing has changed does nothing.
"""

from collections.abc import Callable
from datetime import datetime, timedelta

from outbox.db.units import Unit
from payments.base.failures import Failure
from payments.events import history
from payments.events.catalog import EventType
from payments.providers import restored
from payments.sessions import calls, events, fallbacks, returns, sizing, tenders
from payments.sessions.capturing import captures
from payments.sessions.models import Capture, Leg, Session
from payments.sessions.refunding import debts, refunds
from payments.sessions.shares import clawbacks, splits

# Time to capture, and to retry a capture, before the first hold lapses.
_HOLD_MARGIN = timedelta(hours=1)
# The legs that go on from a failed attempt to the next.
_KEPT = (Leg.Status.CAPTURED, Leg.Status.HELD)


def advance(unit: Unit, session: Session) -> None:
    """The session is locked, with its legs."""
    if session.is_overdue(unit.now):
        if restored.stage(session.id) == restored.Stage.CLEARED:
            expire(unit, session)
    elif session.status == Session.Status.COLLECTING:
        returns.remove(session, [leg for leg in session.live_legs if leg.failure_code])
        returns.undo_removed_legs(unit, session)  # First: a leg may wait for one of these undos.
        _debit_gifts(unit, session)
    elif session.status == Session.Status.PROCESSING:
        _process(unit, session)
    elif session.status == Session.Status.AUTHORIZED:
        _follow_holds(unit, session)
    elif session.is_paid:
        clawbacks.follow(unit, session)
        refunds.withdraw_excess(unit, session)
        debts.follow(unit, session)
    returns.undo_removed_legs(unit, session)
    _count_overpayment(unit, session)
    if session.status == Session.Status.ROLLING_BACK and not session.amount_to_return:
        history.transition(unit, session.fail, event=events.FAILED)
    tenders.forget_pins(session)


def expire(unit: Unit, session: Session) -> None:
    """The caller has seen that it is overdue, and not on hold."""
    if session.has_captures:
        close(unit, session, reason="deadline")
    else:
        stop(unit, session, session.expire, events.EXPIRED, reason="deadline")


def close(unit: Unit, session: Session, *, reason: str) -> None:
    """Completes a session that is `AUTHORIZED` with the captures that it has."""
    session.capturing, session.failure_code = True, _failure(session)
    history.transition(unit, session.process, reason=reason)
    _complete(unit, session)


def stop(
    unit: Unit,
    session: Session,
    transition: Callable[[], object],
    event: EventType,
    *,
    reason: str,
    keeping: tuple[str, ...] = (),
) -> None:
    """Ends a session or an attempt. Only unfailed legs with a status in `keeping` stay live."""
    history.transition(unit, transition, reason=reason)
    ended = [leg for leg in session.live_legs if leg.failure_code or leg.status not in keeping]
    returns.remove(session, ended)
    returns.undo_removed_legs(unit, session)
    tenders.forget_pins(session)
    history.announce(unit, event, session)
    _count_overpayment(unit, session)  # What goes back no longer covers another leg's excess.


def _follow_holds(unit: Unit, session: Session) -> None:
    """A hold may have been released or captured at its provider."""
    failure = _failure(session)
    if session.capturing:
        history.transition(unit, session.process, reason="captured at the provider")
        captures.start_outside(unit, session, final=bool(failure))
        _process(unit, session)
    elif failure and session.has_captures:
        if not _must_keep_money(session):
            close(unit, session, reason=failure)
    elif failure and _must_keep_money(session):
        history.transition(unit, session.process, reason=failure)
        _fail_attempt(unit, session, failure)
    elif failure:
        session.failure_code = failure
        stop(unit, session, session.roll_back, events.ROLLBACK_STARTED, reason=failure)


def _follow_capture(unit: Unit, session: Session, capture: Capture) -> None:
    captures.follow(unit, session, capture)
    failure = capture.failure_code or (None if capture.final else _failure(session))
    if capture.status == Capture.Status.PENDING:
        return
    if capture.failure_code and capture.outside:
        captures.start_outside(unit, session, final=True)  # That part stands, whatever ours did.
        captures.follow(unit, session, session.recorded_captures[-1])
    if failure and not session.has_captures:
        _fail_attempt(unit, session, failure)
    elif failure and not capture.outside and _must_keep_money(session):
        session.capturing = False  # `_follow_holds` completes it once the hold is lifted.
        history.transition(unit, session.await_next_capture, reason=failure)
    elif failure or capture.final:
        session.failure_code = failure
        _complete(unit, session)
    elif not capture.outside:
        session.capturing = False
        if held := [leg for leg in session.live_legs if leg.amount_held]:
            session.expires_at = max(session.expires_at, _before_holds_lapse(held, unit.now))
        history.transition(unit, session.await_next_capture)
    elif rest := captures.the_rest(session):
        captures.start(unit, session, rest, final=True)
        _process(unit, session)
    else:
        _complete(unit, session)


def _count_overpayment(unit: Unit, session: Session) -> None:
    before = session.amount_overpaid
    history.amend(session, amount_overpaid=max(0, -session.amount_kept))
    if session.amount_overpaid > before:
        history.announce(unit, events.OVERPAID, session)


def _failure(session: Session) -> str | None:
    return next((leg.failure_code for leg in session.live_legs if leg.failure_code), None)


def _process(unit: Unit, session: Session) -> None:
    if session.capturing and (capture := session.pending_capture):
        _follow_capture(unit, session, capture)
        return
    failure = _failure(session)
    if failure is None and not session.capturing:
        if not _debit_gifts(unit, session):
            return
        failure = sizing.size_card(unit, session)
        returns.undo_removed_legs(unit, session)  # So that events show unneeded legs as dropped.
    if failure:
        _fail_attempt(unit, session, failure)
        return
    cards = [leg for leg in session.live_legs if leg.is_card and not leg.captured_at_once]
    if not session.capturing:
        if not _hold_cards(unit, session, cards):
            return
        if cards and session.capture == Session.Capture.MANUAL:
            if _fail_lapsed_holds(unit, session, cards):
                _fail_attempt(unit, session, Failure.HOLD_EXPIRED)
                return
            if held := [leg for leg in cards if leg.amount_held]:
                session.expires_at = _before_holds_lapse(held, unit.now)
            else:  # All were captured at their providers, so nothing can lapse.
                session.expires_at = max(session.expires_at, _before_holds_lapse(cards, unit.now))
            history.transition(unit, session.authorize, event=events.AUTHORIZED)
            return
        session.capturing = True
    if _capture_cards(unit, session, cards):
        _complete(unit, session)


def _complete(unit: Unit, session: Session) -> None:
    if session.has_captures:
        captures.settle(unit, session)
    session.completed_at = unit.now
    splits.pay(unit, session)
    _count_overpayment(unit, session)  # What it has been paid now may cover a dispute.
    history.transition(unit, session.complete, event=events.COMPLETED)
    if refunded := [leg for leg in session.live_legs if leg.amount_refunded]:
        refunds.restate(unit, session, refunded)  # At the provider, while it was open.


def _debit_gifts(unit: Unit, session: Session) -> bool:
    """Starts what it can on gift and wallet legs, and says whether all are captured."""
    earlier_are_captured = True
    for leg in session.live_legs:
        if leg.is_card:
            continue
        # Its size depends on what the earlier legs take, perhaps from the very same card.
        if leg.is_unsent and not leg.amount and earlier_are_captured:
            sizing.size_gift(unit, session, leg)
        if leg.removed or (leg.is_on_standby and session.is_collecting):
            continue
        if leg.is_unsent and leg.amount and not sizing.is_being_repaid(session, leg):
            calls.debit(unit, session, leg)
        earlier_are_captured &= leg.is_taken
    return earlier_are_captured


def _hold_cards(unit: Unit, session: Session, cards: list[Leg]) -> bool:
    unheld = [leg for leg in cards if not calls.is_secured(leg)]
    pages = [leg for leg in unheld if not leg.token]
    # The last page opens once the other cards are held, so that it can offer methods with no hold.
    waits = pages[-1:] if len(unheld) > 1 and session.capture == Session.Capture.AUTOMATIC else []
    for leg in unheld:
        if leg.is_unsent and leg not in waits:
            calls.authorize(unit, session, fallbacks.first_reachable(unit, session, leg))
    return not unheld


def _fail_lapsed_holds(unit: Unit, session: Session, cards: list[Leg]) -> bool:
    """A hold can lapse unheard while another card, or its own answer, is waited for."""
    held = (leg for leg in cards if leg.amount_held)
    lapsed = [leg for leg in held if leg.hold_expires_at and leg.hold_expires_at <= unit.now]
    if not lapsed or restored.stage(session.id) == restored.Stage.CHECKING:
        return False  # Recovery may yet find that it was captured in time.
    for leg in lapsed:
        leg.failure_code = Failure.HOLD_EXPIRED
    return True


def _capture_cards(unit: Unit, session: Session, cards: list[Leg]) -> bool:
    for leg in cards:
        if leg.status == Leg.Status.HELD and not leg.awaiting:
            calls.capture(unit, session, leg, amount=leg.amount_held)
    return all(leg.is_taken for leg in cards)


def _fail_attempt(unit: Unit, session: Session, failure: str | Failure) -> None:
    session.failure_code = failure
    is_last = session.attempts >= session.max_attempts or session.capturing
    if is_last and not _must_keep_money(session):
        stop(unit, session, session.roll_back, events.ROLLBACK_STARTED, reason=failure)
        return
    session.capturing = False
    session.max_attempts = max(session.max_attempts, session.attempts + 1)
    stop(unit, session, session.collect, events.ATTEMPT_FAILED, reason=failure, keeping=_KEPT)


def _must_keep_money(session: Session) -> bool:
    """After a failover, what its other legs have paid may belong to an order that was shipped."""
    has_money = any(leg.status in _KEPT and not leg.failure_code for leg in session.live_legs)
    return has_money and restored.needs_a_person(session.id)


def _before_holds_lapse(cards: list[Leg], now: datetime) -> datetime:
    lapses_at = min(leg.hold_expires_at or now for leg in cards)
    return lapses_at - min(_HOLD_MARGIN, abs(lapses_at - now) / 10)
