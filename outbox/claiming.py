"""The first step of a try: lease due entries, and commit before any call is made.

Because the claim is committed first, whoever finds an expired lease knows that a request may have
left. Entries are claimed per destination, so a long backlog behind one slows no other.
"""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from outbox import handlers, rows, units
from outbox.capacity import Capacity
from outbox.handlers import Call
from outbox.models import Entry, Pause, State, Try
from outbox.units import Unit

# Hops along the index from one destination to the next, reading the first entry of each.
_SURVEY = """
WITH RECURSIVE head AS (
    (SELECT destination, action, due_at FROM outbox_entry
     WHERE due_at IS NOT NULL AND action = ANY(%s) ORDER BY destination, due_at LIMIT 1)
    UNION ALL
    SELECT next.* FROM head, LATERAL (
        SELECT destination, action, due_at FROM outbox_entry
        WHERE due_at IS NOT NULL AND action = ANY(%s) AND destination > head.destination
        ORDER BY destination, due_at LIMIT 1) next)
SELECT destination, action FROM head
WHERE due_at <= %s
  AND NOT EXISTS (SELECT FROM outbox_pause WHERE destination IN (head.destination, %s))
ORDER BY due_at
"""

_DUE = """
SELECT due.* FROM unnest(%s::text[], %s::int[]) room(destination, calls), LATERAL (
    SELECT {columns} FROM outbox_entry
    WHERE destination = room.destination AND due_at <= %s AND action = ANY(%s)
    ORDER BY due_at LIMIT room.calls FOR NO KEY UPDATE SKIP LOCKED) due
"""


@dataclass(frozen=True, slots=True)
class Claim:
    entry: Entry  # As it was when claimed.
    call: Call
    hinted: bool
    deadline: float  # On the monotonic clock.


def claim(capacity: Capacity) -> list[Claim]:
    """Leases as many due entries as can start at once. Unknown actions wait for a newer worker."""
    actions = list(handlers.registry)
    room = capacity.share(_survey(actions, timezone.now()))
    if not room:
        return []
    # Deadlines count from before the lease, so a worker that stalls cannot send after losing it.
    started = time.monotonic()
    with units.begin("worker") as unit:
        sql = _DUE.format(columns=rows.table(Entry).columns)
        due = rows.query(Entry, sql, [list(room), list(room.values()), unit.now, actions])
        hinted = {entry.key for entry in due if entry.hinted}
        for entry in due:
            _lease(unit, unit.track(entry))
        return [
            Claim(entry, call, entry.key in hinted, started + _timeout(handler.background))
            for handler, entries in handlers.grouped(due).items()
            for entry, call in zip(entries, handler.prepare(entries), strict=True)
        ]


def _survey(actions: list[str], now: datetime) -> list[tuple[str, bool]]:
    """The destinations with work due, longest waiting first, and whether each is background."""
    heads = rows.execute(rows.Statement(_SURVEY, [actions, actions, now, Pause.EVERYTHING]))
    return [(destination, handlers.registry[action].background) for destination, action in heads]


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
