"""Enqueues, withdraws, hints at and pauses work."""

from typing import Any

from outbox.db import rows
from outbox.db.units import Unit
from outbox.models import UNFINISHED, Entry, Pause, RestoredSubject, State


def enqueue(
    unit: Unit,
    action: str,
    *,
    key: str,
    merchant_id: str,
    destination: str,
    subject: str,
    reason: str,
    payload: dict[str, Any],
) -> Entry:
    """Queues a call, which commits with the unit. The database refuses a key it has seen."""
    unit.made_work_due = True
    return unit.create(
        Entry,
        key=key,
        merchant_id=merchant_id,
        action=action,
        destination=destination,
        subject=subject,
        reason=reason,
        payload=payload,
        created_at=unit.now,
        due_at=unit.now,
    )


def enqueue_again(unit: Unit, action: str, *, key: str, **terms: Any) -> Entry:
    """As `enqueue`, for a read that may be wanted many times. The caller has locked its subject.

    If a try is under way, the entry is only `hinted`: its handler calls this again after that try.
    """
    unit.write()
    found = unit.lock(Entry, key=key)
    if not found:
        return enqueue(unit, action, key=key, **terms)
    (entry,) = found
    entry.hinted = bool(entry.claimed_at or (entry.state == State.LIVE and entry.failures))
    if not entry.claimed_at:
        if entry.state != State.LIVE:
            entry.reopen()
            entry.not_before = None
        entry.bring_forward(unit.now)
        unit.made_work_due = True
    return entry


def withdraw(unit: Unit, key: str, *, even_if_sent: bool = False) -> bool:
    """Takes work back, and says whether it could: not once a try may have had an effect."""
    entry = unit.lock_one(Entry, key)
    if entry.state not in UNFINISHED:
        return False
    if not even_if_sent and _may_have_left(entry):
        return False
    entry.end(State.WITHDRAWN, unit.now)
    return True


def hint(unit: Unit, **where: Any) -> list[Entry]:
    """Has the matching entries looked up soon, if their outcome can still change."""
    entries = [e for e in unit.lock(Entry, **where) if e.due_at or e.state == State.DEAD]
    for entry in entries:
        entry.hinted = unit.made_work_due = True
        # A claimed entry keeps its lease. It is due again as soon as that try is recorded.
        if not entry.claimed_at:
            entry.bring_forward(unit.now)
    return entries


def pause(unit: Unit, destination: str, *, reason: str) -> bool:
    """Stops new calls to a destination. Returns False if it was paused already."""
    details = {"actor": unit.actor, "reason": reason, "created_at": unit.now}
    return Pause.objects.get_or_create(destination=destination, defaults=details)[1]


def resume(unit: Unit, destination: str) -> bool:
    """Returns False if the destination was not paused."""
    unit.made_work_due = True
    return bool(Pause.objects.filter(destination=destination).delete()[0])


def _may_have_left(entry: Entry) -> bool:
    """After a restore, even work that was queued a moment ago may have been done already."""
    return bool(
        entry.claimed_at
        or entry.first_sent_at
        or rows.first(RestoredSubject, subject=entry.subject)
    )
