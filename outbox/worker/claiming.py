"""The first step of a try: lease due entries, and commit before any call is made.

Because the claim is committed first, whoever finds an expired lease knows that a request may have
left. Entries are claimed per destination, so a long backlog behind one slows no other.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import structlog
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.utils import timezone

from outbox import handlers
from outbox.db import outages, rows, units
from outbox.db.units import Unit
from outbox.handlers import Call, Handler, Result, Verdict
from outbox.models import Entry, Pause, State, Try
from outbox.worker.capacity import Capacity, Queue
from outbox.worker.scans import ScanBudget

log = structlog.get_logger(__name__)

# How often an entry that waits for the operator, to put back a key for instance, is tried again.
_MISCONFIGURED_RETRY_SECONDS = 60

# Hops along the index from one destination to the next, reading the first entry of each.
_EVERY_HEAD = """
WITH RECURSIVE head AS (
    (SELECT destination, merchant_id, action, subject, due_at FROM outbox_entry
     WHERE due_at IS NOT NULL AND action = ANY(%s) ORDER BY destination, due_at LIMIT 1)
    UNION ALL
    SELECT next.* FROM head, LATERAL (
        SELECT destination, merchant_id, action, subject, due_at FROM outbox_entry
        WHERE due_at IS NOT NULL AND action = ANY(%s) AND destination > head.destination
        ORDER BY destination, due_at LIMIT 1) next)
"""
_NAMED_HEADS = """
WITH head AS (
    SELECT first.* FROM unnest(%s::text[]) name, LATERAL (
        SELECT destination, merchant_id, action, subject, due_at FROM outbox_entry
        WHERE due_at IS NOT NULL AND action = ANY(%s) AND destination = name
        ORDER BY due_at LIMIT 1) first)
"""
_DUE_HEADS = """
SELECT due_at, destination, merchant_id, action, subject FROM head
WHERE due_at <= %s
  AND NOT EXISTS (SELECT FROM outbox_pause WHERE destination IN (head.destination, %s))
"""

# Starts at the head that the scan found, so as not to step over the dead rows before it again.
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
    queue: Queue
    call: Call
    hinted: bool
    deadline: float  # On the monotonic clock.


class _NotPrepared(Exception):
    pass


class _Room(NamedTuple):
    destination: str
    calls: int
    since: datetime


def claim(
    capacity: Capacity, scans: ScanBudget | None = None, *, held: Iterable[Claim] = ()
) -> list[Claim]:
    """Leases as many due entries as can start at once. Unknown actions wait for a newer worker.

    `held` are this worker's unrecorded claims. It never takes one of them for lost.
    """
    room = _find_room(capacity, scans or ScanBudget())
    if not room:
        return []
    ours = {(claim.entry.key, claim.entry.claims) for claim in held}
    try:
        return _claim(room, ours, _prepare_together)
    except _NotPrepared:  # The failure may have aborted the transaction, so start a new one.
        return _claim(room, ours, _prepare_each)


def extend_lease(entry: Entry, now: datetime) -> None:
    entry.due_at = now + timedelta(seconds=settings.OUTBOX_LEASE_SECONDS)


def _claim(
    room: list[_Room],
    ours: set[tuple[str, int]],
    prepare: Callable[[Handler[Any], list[Entry]], list[Call]],
) -> list[Claim]:
    # Deadlines count from before the lease, so a worker that stalls cannot send after losing it.
    started = time.monotonic()
    with units.begin("worker") as unit:
        sql = _DUE.format(columns=rows.table(Entry).columns)
        destinations, calls, since = map(list, zip(*room, strict=True))
        with unit.along_index():
            params = [destinations, calls, since, unit.now, list(handlers.registry)]
            due = [unit.track(entry) for entry in rows.query(Entry, sql, params)]
        hinted = {entry.key for entry in due if entry.hinted}
        leased = []
        for entry in due:
            # Our own lease looks expired after the clock has jumped forward, or a long lock.
            if not (entry.claimed_at and (entry.key, entry.claims) in ours):
                leased.append(_lease(unit, entry))
            extend_lease(entry, unit.now)
        return [
            Claim(entry, Queue.of(entry), call, entry.key in hinted, started + _timeout(handler))
            for handler, entries in handlers.grouped(leased).items()
            for entry, call in zip(entries, prepare(handler, entries), strict=True)
        ]


def _prepare_together(handler: Handler[Any], entries: list[Entry]) -> list[Call]:
    try:
        return handler.prepare(entries)
    except outages.ERRORS:
        raise
    except Exception as error:
        raise _NotPrepared from error


def _prepare_each(handler: Handler[Any], entries: list[Entry]) -> list[Call]:
    """An entry that cannot be prepared gets a call that only reports why."""
    calls = []
    for entry in entries:
        try:
            with transaction.atomic():
                calls += handler.prepare([entry])
        except outages.ERRORS:
            raise
        except Exception as error:
            calls.append(_not_prepared(entry, error))
    return calls


def _not_prepared(entry: Entry, error: Exception) -> Call:
    if isinstance(error, ImproperlyConfigured):
        for check in handlers.configuration_checks:
            check()
        log.error("entry waits for the operator", entry=entry.key, detail=str(error))
        wait: dict[str, Any] = {"uses_retry": False, "retry_after": _MISCONFIGURED_RETRY_SECONDS}
        return partial(Result, Verdict.RETRY, "misconfigured", str(error), sent=False, **wait)
    log.error("preparing failed", entry=entry.key, object=entry.subject, exc_info=error)
    why = type(error).__name__ if handlers.knows(entry) else "it has no handler in this version"
    detail = f"The call could not be prepared: {why}."
    return partial(Result, Verdict.RETRY, "error", detail, sent=False)


def _find_room(capacity: Capacity, scans: ScanBudget) -> list[_Room]:
    actions = list(handlers.registry)
    if not scans.allows_full_scan:
        room = _scan(capacity, scans, _NAMED_HEADS, [scans.recently_due, actions])
        # A worker with nothing else to do looks everywhere, so `--once` leaves no work behind.
        if room or capacity.in_flight:
            return room
    with scans.full_scan():
        return _scan(capacity, scans, _EVERY_HEAD, [actions, actions])


def _scan(
    capacity: Capacity, scans: ScanBudget, heads: str, params: list[list[str]]
) -> list[_Room]:
    """Shares the free threads between the destinations with work due, longest waiting first."""
    scan = rows.Statement(heads + _DUE_HEADS, [*params, timezone.now(), Pause.EVERYTHING])
    found = sorted(rows.execute(rows.NO_SORTING, scan))  # One round trip is one transaction.
    due = {
        Queue(destination, merchant_id, handlers.find(action, subject).background): since
        for since, destination, merchant_id, action, subject in found
    }
    scans.note_due(queue.destination for queue in due)
    calls = capacity.share(list(due))
    return [_Room(name, calls[name], since) for (name, *_), since in due.items() if name in calls]


def _lease(unit: Unit, entry: Entry) -> Entry:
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
    return entry


def _timeout(handler: Handler[Any]) -> float:
    if handler.background:
        return settings.WEBHOOK_TIMEOUT_SECONDS
    return settings.PROVIDER_TIMEOUT_SECONDS
