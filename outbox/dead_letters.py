"""What support can do about work that the outbox gave up on. Each act is recorded."""

from typing import Any

from outbox import entries, handlers
from outbox.db import rows
from outbox.db.units import Unit
from outbox.handlers import Result
from outbox.models import Cause, Entry, Intervention, State
from outbox.worker import recording


class NotApplicable(Exception):
    """The action cannot be taken on this entry. The message tells a person why."""


def replay(unit: Unit, key: str, *, reason: str) -> Entry:
    """Puts the work back in the queue, and returns the entry that will run.

    A refusal is tried again under a new key, since the old one would only fetch it again.
    """
    entry, _ = _intervene(unit, key, "replay", reason)
    if entry.cause == Cause.REFUSED:
        entry.end(State.REPLACED, unit.now)
        return entries.enqueue(
            unit,
            entry.action,
            key=_next_key(entry.key),
            merchant_id=entry.merchant_id,
            destination=entry.destination,
            subject=entry.subject,
            reason=entry.reason,
            payload=entry.payload,
        )
    entry.reopen()
    entry.due_at = entry.replayed_at = unit.now
    unit.made_work_due = True
    return entry


def check(unit: Unit, key: str, *, reason: str) -> Entry:
    """Has the work looked up, and sends nothing."""
    entry, _ = _intervene(unit, key, "check", reason)
    entries.hint(unit, key=key)
    return entry


def resolve(unit: Unit, key: str, result: Result, *, reason: str) -> Entry:
    """Enters the final answer that a person got from the other side."""
    entry, subjects = _intervene(unit, key, "resolve", reason)
    if entry.cause == Cause.REFUSED:
        raise NotApplicable("Its answer is known: it was refused. Replay it, or repay it by hand.")
    recording.apply(unit, subjects, entry, result)
    return entry


def repay(unit: Unit, key: str, result: Result, *, reason: str) -> Entry:
    """Enters that refused work was made good by hand, with the result it should have had."""
    entry, subjects = _intervene(unit, key, "repay", reason)
    if entry.cause != Cause.REFUSED:
        raise NotApplicable("It may still go through, and the money would then be returned twice.")
    recording.apply(unit, subjects, entry, result)
    entry.end(State.REPAID, unit.now)
    return entry


def discard(unit: Unit, key: str, *, reason: str) -> Entry:
    entry, subjects = _intervene(unit, key, "discard", reason)
    handler = handlers.of(entry)
    if handler.moves_money(entry):
        raise NotApplicable("It moves money, so it has to be replayed or resolved.")
    entry.end(State.DISCARDED, unit.now)
    if (subject := subjects[key]) is not None:
        handler.on_discard(unit, subject, entry)
    return entry


def record_intervention(unit: Unit, entry: Entry, action: str, reason: str) -> None:
    unit.create(
        Intervention,
        entry_key=entry.key,
        merchant_id=entry.merchant_id,
        subject=entry.subject,
        action=action,
        actor=unit.actor,
        reason=reason.strip(),
        created_at=unit.now,
    )


def _intervene(unit: Unit, key: str, action: str, reason: str) -> tuple[Entry, dict[str, Any]]:
    """Locks a dead letter and its subject, and records who acts on it."""
    if not reason.strip():
        raise NotApplicable("Give a reason.")
    found = rows.select(Entry, key=key)
    if not found or not handlers.knows(found[0]):
        raise NotApplicable("There is no such work, or this version has no handler for it.")
    subjects = recording.lock_subjects(unit, found)
    entry = unit.lock_one(Entry, key)
    if entry.state != State.DEAD:
        raise NotApplicable(f"It is no longer a dead letter: it is {entry.state.lower()}.")
    entry.void_claim()
    entry.hinted = False
    record_intervention(unit, entry, action, reason)
    return entry, subjects


def _next_key(key: str) -> str:
    stem, _, attempt = key.rpartition(":")
    return f"{stem}:{int(attempt) + 1}" if attempt.isdecimal() else f"{key}:2"
