"""What a leg has taken at its provider: one debit, or each capture of its hold.

A provider refunds one taking at a time, so money that goes back is spread over them.
"""

from collections.abc import Iterator
from typing import NamedTuple

from outbox.db import rows
from outbox.db.units import Unit
from payments.events import history
from payments.sessions import calls
from payments.sessions.models import Leg, RefundPart, Session
from payments.sessions.models.legs import Taking
from payments.sessions.refunding.allocation import Share


class Piece(NamedTuple):
    """An amount that fits within one taking."""

    share: Share
    taking: int | None  # Its index in `recorded_captures`, if the leg has that list.


def of(leg: Leg) -> list[Taking]:
    """Oldest first. A leg that took its money in one step stores no list."""
    if leg.recorded_captures is not None or not leg.has_paid:
        return list(leg.recorded_captures or ())
    only = calls.taking_of(leg)
    reference = only["original_reference"] or ""
    return [Taking(key=only["original_key"], amount=leg.amount_taken, reference=reference)]


def record_capture(
    unit: Unit, session: Session, leg: Leg, capture: Taking, *, final: bool, outside: bool = False
) -> None:
    """The leg stays `HELD` for as long as its hold is open."""
    earlier, was_closed = of(leg), leg.has_paid and leg.status != Leg.Status.HELD
    captured = sum(each["amount"] for each in [*earlier, capture])
    stays_open = not final and leg.status == Leg.Status.HELD and captured < (leg.amount or 0)
    if earlier and leg.recorded_captures is None:
        leg.recorded_undos = [{**undo, "taking": 0} for undo in leg.undos]
    if earlier or not final:
        leg.recorded_captures = [*earlier, capture]
    leg.awaiting, leg.capture_reference = "", capture["reference"] or None
    leg.captured_outside |= outside
    session.version += 1
    if was_closed:
        _add_late_capture(session, leg, capture["amount"], final=final)
    elif not stays_open:
        if not final and leg.status == Leg.Status.RELEASING:  # Our release has yet to end the rest.
            leg.amount_releasing = max(0, leg.amount_asked - captured)
        leg.restate(captured)
        if outside:
            history.transition(unit, leg.capture_outside, within=session, reason="at the provider")
        else:
            history.transition(unit, leg.capture, within=session)


def close_hold(unit: Unit, session: Session, leg: Leg, *, reason: str, release: bool) -> None:
    """For a hold that has been captured in part. The leg keeps what those captures took."""
    if release:
        leg.amount_releasing = leg.amount_held
        calls.release(unit, session, leg, reason=reason)
    leg.restate(leg.amount_taken)
    history.transition(unit, leg.capture, within=session, reason=reason)


def spread_refund(unit: Unit, shares: list[Share]) -> Iterator[Piece]:
    """Newest capture first, among those that paid for the order."""
    for leg, amount in shares:
        if leg.recorded_captures is None:
            yield Piece(Share(leg, amount), None)
            continue
        unit.write()
        unrefunded, unused = _unrefunded(leg), _unused(leg)
        room = [max(0, left - spare) for left, spare in zip(unrefunded, unused, strict=True)]
        # The leg can refund `amount`. If its provider would not say which capture an outside
        # refund was of, `room` may fall short of that, and the newest capture takes the rest.
        amounts = _fill(room[::-1], amount)[::-1]
        amounts[-1] += amount - sum(amounts)
        yield from (Piece(Share(leg, n), index) for index, n in enumerate(amounts) if n)


def next_undo(leg: Leg, amount: int) -> Piece:
    """As much of `amount` as one call can give back. Undos go one at a time, newest first."""
    if leg.recorded_captures is None:
        return Piece(Share(leg, amount), None)
    room = _unrefunded(leg) if leg.removed else list(map(min, _unrefunded(leg), _unused(leg)))
    unnamed = 0
    for undo in leg.undos:  # A capture may have been found since, so these are not the newest.
        if "taking" in undo:
            room[undo["taking"]] = max(0, room[undo["taking"]] - undo["amount"])
        else:
            unnamed += undo["amount"]
    undone = _fill(room[::-1], unnamed)[::-1]
    for index in reversed(range(len(room))):
        if left := room[index] - undone[index]:
            return Piece(Share(leg, min(amount, left)), index)
    return Piece(Share(leg, amount), len(room) - 1)


def correct_reference(leg: Leg, key: str, reference: str) -> None:
    for capture in leg.recorded_captures or ():
        if capture["key"] == key:
            capture["reference"] = reference
    if not leg.recorded_captures or leg.recorded_captures[-1]["key"] == key:
        leg.capture_reference = reference or None


def index_of(leg: Leg, reference: str) -> int | None:
    """Of the one capture that has this reference. Some providers give them all the same."""
    captures = leg.recorded_captures or ()
    found = [index for index, each in enumerate(captures) if each["reference"] == reference]
    return found[0] if len(found) == 1 else None


def _add_late_capture(session: Session, leg: Leg, amount: int, *, final: bool) -> None:
    """It came before our release did. If the order is paid already, it has to go back."""
    leg.recorded_undos = leg.undos
    leg.amount_releasing = 0 if final else max(0, leg.amount_releasing - amount)
    if session.is_paid and not leg.removed:
        leg.amount_unused += amount
    else:
        leg.restate((leg.amount or 0) + amount)


def _unrefunded(leg: Leg) -> list[int]:
    """For each capture. An outside refund that names none is taken to be of the oldest."""
    left, unnamed = [each["amount"] for each in of(leg)], 0
    for part in rows.select(RefundPart, leg_id=leg.id):
        if part.status != RefundPart.Status.FAILED:
            if part.taking is not None:
                left[part.taking] = max(0, left[part.taking] - part.amount)
            elif part.adopted_from:
                unnamed += part.amount
    return [amount - gone for amount, gone in zip(left, _fill(left, unnamed), strict=True)]


def _unused(leg: Leg) -> list[int]:
    """For each capture. Only the latest can have been part of a capture that failed."""
    return _fill([each["amount"] for each in reversed(of(leg))], leg.amount_unused)[::-1]


def _fill(sizes: list[int], amount: int) -> list[int]:
    """Shares `amount` out in turn, as far as it goes."""
    filled: list[int] = []
    for size in sizes:
        filled.append(min(size, amount - sum(filled)))
    return filled
