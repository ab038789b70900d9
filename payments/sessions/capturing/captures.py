"""The captures of a session with manual capture. One is in flight at a time.

A capture's parts say what each leg pays of it. A leg has paid only the parts of captures that
succeeded: whatever else it took or holds goes back when the session completes.
"""

from outbox import entries
from outbox.db.units import Unit
from payments.events import history
from payments.providers.work import Action
from payments.sessions import calls, events, returns, takings
from payments.sessions.models import Capture, Leg, Session

Parts = dict[str, int]


def left_on(session: Session, leg: Leg) -> int:
    """What later captures can still have this leg pay."""
    return (leg.amount or 0) - _paid(session, leg)


def start(
    unit: Unit,
    session: Session,
    parts: Parts,
    *,
    final: bool,
    reference: str | None = None,
    outside: bool = False,
) -> None:
    capture = Capture(
        merchant_id=session.merchant_id,
        session_id=session.id,
        position=len(session.recorded_captures),
        amount=sum(parts.values()),
        currency=session.currency,
        parts=parts,
        final=final,
        outside=outside,
        reference=reference,
        created_at=unit.now,
    )
    session.recorded_captures.append(capture)
    session.capturing = True
    session.version += 1
    history.create(unit, capture, reason="at the provider" if outside else "")


def start_outside(unit: Unit, session: Session, *, final: bool) -> None:
    """For what was captured at the provider, with the money that was taken without a hold."""
    legs = [
        x for x in session.live_legs if x.captured_outside or x.captured_at_once or not x.is_card
    ]
    parts = {leg.id: left for leg in legs if (left := leg.amount_taken - _paid(session, leg))}
    final = final or the_rest(session).keys() <= parts.keys()
    start(unit, session, parts, final=final, outside=True)


def count_outside(session: Session, capture: Capture, leg: Leg) -> None:
    """A card was captured at its provider while ours was in flight, and pays that much of it."""
    capture.parts = {**capture.parts, leg.id: leg.amount_taken - _paid(session, leg)}
    capture.amount, capture.outside = sum(capture.parts.values()), True


def the_rest(session: Session) -> Parts:
    """All that is left, but for the holds that somebody has captured at their provider."""
    legs = [leg for leg in session.live_legs if leg.is_taken or not leg.captured_outside]
    return {leg.id: left for leg in legs if (left := left_on(session, leg))}


def follow(unit: Unit, session: Session, capture: Capture) -> None:
    """Sends the parts of the pending capture, and ends it once their answers decide it."""
    lacking = {
        leg: _paid(session, leg) + capture.parts[leg.id] - leg.amount_taken
        for leg in session.live_legs
        if leg.id in capture.parts
    }
    unpaid = [leg for leg, amount in lacking.items() if amount > 0]
    # A decline stands even if that card is then captured outside, since parts may be withdrawn.
    failed = (leg for leg in lacking if leg in unpaid or leg.captured_outside)
    failure = next((leg.failure_code for leg in failed if leg.failure_code), None)
    if not unpaid:
        _end(unit, session, capture, None)
    elif not failure:
        for leg in (leg for leg in unpaid if not leg.awaiting):
            final = capture.final or lacking[leg] == leg.amount_held
            calls.capture(unit, session, leg, amount=lacking[leg], final=final)
    elif not _must_wait(unit, unpaid):
        _end(unit, session, capture, failure)


def settle(unit: Unit, session: Session) -> None:
    """Leaves each leg with what it paid, and starts giving back the rest."""
    for leg in session.live_legs:
        if not (paid := _paid(session, leg)):
            returns.remove(session, [leg])
            continue
        if leg.status == Leg.Status.HELD:
            takings.close_hold(unit, session, leg, reason=returns.NOT_CAPTURED, release=True)
        if unused := leg.amount_taken - paid:
            leg.restate(paid)
            leg.amount_unused = unused
            returns.return_unused(unit, session, leg)
    returns.undo_removed_legs(unit, session)


def _paid(session: Session, leg: Leg) -> int:
    succeeded = (c for c in session.recorded_captures if c.status == Capture.Status.SUCCEEDED)
    return sum(capture.parts.get(leg.id, 0) for capture in succeeded)


def _must_wait(unit: Unit, unpaid: list[Leg]) -> bool:
    """A part has failed. What follows depends on what the others took, and on who captured it."""
    for leg in (leg for leg in unpaid if leg.awaiting == Action.CAPTURE_PSP):
        if entries.withdraw(unit, calls.awaited_key(unit, leg)):
            leg.awaiting = ""
    return any(leg.awaiting for leg in unpaid)


def _end(unit: Unit, session: Session, capture: Capture, failure: str | None) -> None:
    capture.failure_code = failure
    session.version += 1
    history.transition(unit, capture.fail if failure else capture.succeed, reason=failure or "")
    event = events.CAPTURE_FAILED if failure else events.CAPTURE_SUCCEEDED
    history.announce(unit, event, capture, subject=session.id)
