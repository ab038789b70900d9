"""The first step of a try: lease due entries, and commit before any call is made.

Because the claim is committed first, whoever finds an expired lease knows that a request may have
left. Entries are claimed per destination, so a long backlog behind one slows no other.
"""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.utils import timezone

from outbox import handlers
from outbox.db import rows, units
from outbox.db.units import Unit
from outbox.handlers import Call
from outbox.models import Entry, Pause, State, Try
from outbox.worker.capacity import Capacity
from outbox.worker.surveys import Surveys

# Hops along the index from one destination to the next, reading the first entry of each.
_EVERY_HEAD = """
WITH RECURSIVE head AS (
    (SELECT destination, action, due_at FROM outbox_entry
     WHERE due_at IS NOT NULL AND action = ANY(%s) ORDER BY destination, due_at LIMIT 1)
    UNION ALL
    SELECT next.* FROM head, LATERAL (
        SELECT destination, action, due_at FROM outbox_entry
        WHERE due_at IS NOT NULL AND action = ANY(%s) AND destination > head.destination
        ORDER BY destination, due_at LIMIT 1) next)
"""
_NAMED_HEADS = """
WITH head AS (
    SELECT first.* FROM unnest(%s::text[]) name, LATERAL (
        SELECT destination, action, due_at FROM outbox_entry
        WHERE due_at IS NOT NULL AND action = ANY(%s) AND destination = name
        ORDER BY due_at LIMIT 1) first)
"""
_SURVEY = """
SELECT due_at, destination, action FROM head
WHERE due_at <= %s
  AND NOT EXISTS (SELECT FROM outbox_pause WHERE destination IN (head.destination, %s))
"""

# Starts at the head that the survey found, so as not to step over the dead rows before it again.
_DUE = """
SELECT due.*
FROM unnest(%s::text[], %s::int[], %s::timestamptz[]) room(destination, calls, since), LATERAL (
    SELECT {columns} FROM outbox_entry
    WHERE destination = room.destination AND due_at BETWEEN room.since AND %s AND action = ANY(%s)
    ORDER BY due_at LIMIT room.calls FOR NO KEY UPDATE SKIP LOCKED) due
"""


@dataclass(frozen=True, slots=True)
class Claim:
    entry: Entry  # As it was when claimed.
    call: Call
    hinted: bool
    deadline: float  # On the monotonic clock.


class _Room(NamedTuple):
    destination: str
    calls: int
    since: datetime


def claim(capacity: Capacity, surveys: Surveys | None = None) -> list[Claim]:
    """Leases as many due entries as can start at once. Unknown actions wait for a newer worker."""
    actions = list(handlers.registry)
    room = _find_room(capacity, surveys or Surveys(), actions)
    if not room:
        return []
    # Deadlines count from before the lease, so a worker that stalls cannot send after losing it.
    started = time.monotonic()
    with units.begin("worker") as unit:
        sql = _DUE.format(columns=rows.table(Entry).columns)
        destinations, calls, since = map(list, zip(*room, strict=True))
        with unit.along_index():
            due = rows.query(Entry, sql, [destinations, calls, since, unit.now, actions])
        hinted = {entry.key for entry in due if entry.hinted}
        for entry in due:
            _lease(unit, unit.track(entry))
        return [
            Claim(entry, call, entry.key in hinted, started + _timeout(handler.background))
            for handler, entries in handlers.grouped(due).items()
            for entry, call in zip(entries, handler.prepare(entries), strict=True)
        ]


def _find_room(capacity: Capacity, surveys: Surveys, actions: list[str]) -> list[_Room]:
    if not surveys.can_afford_full:
        room = _survey(capacity, surveys, _NAMED_HEADS, [surveys.lately_due, actions])
        # A worker with nothing else to do looks everywhere, so `--once` leaves no work behind.
        if room or capacity.in_flight:
            return room
    with surveys.full():
        return _survey(capacity, surveys, _EVERY_HEAD, [actions, actions])


def _survey(
    capacity: Capacity, surveys: Surveys, heads: str, params: list[list[str]]
) -> list[_Room]:
    """Shares the free threads between the destinations with work due, longest waiting first."""
    survey = rows.Statement(heads + _SURVEY, [*params, timezone.now(), Pause.EVERYTHING])
    due = sorted(rows.execute(rows.NO_SORTING, survey))  # One trip is one transaction.
    surveys.note_due(name for _, name, _ in due)
    calls = capacity.share([(name, handlers.registry[what].background) for _, name, what in due])
    return [_Room(name, calls[name], since) for since, name, _ in due if name in calls]


def _lease(unit: Unit, entry: Entry) -> None:
    if entry.claimed_at:
        unit.add(
            Try(
                entry_id=entry.key,
                merchant_id=entry.merchant_id,
                started_at=entry.claimed_at,
                sent=entry.state == State.LIVE,
                outcome="lost",
                detail="The worker stopped or stalled before it recorded an answer.",
            )
        )
        entry.failures += 1
        entry.void_claim()
    entry.claims += 1
    entry.hinted = False
    entry.claimed_at = unit.now
    entry.due_at = unit.now + timedelta(seconds=settings.OUTBOX_LEASE_SECONDS)


def _timeout(background: bool) -> float:
    return settings.WEBHOOK_TIMEOUT_SECONDS if background else settings.PROVIDER_TIMEOUT_SECONDS
