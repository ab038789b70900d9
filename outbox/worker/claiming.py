"""The first step of a try: lease due entries, and commit before any call is made.

Because the claim is committed first, whoever finds an expired lease knows that a request may have
left. Entries are claimed per destination, so a long backlog behind one slows no other.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import structlog
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from outbox import handlers
from outbox.db import outages, rows, units
from outbox.db.units import Unit
from outbox.handlers import Call, Handler, Result, Verdict
from outbox.models import Entry, State, Try
from outbox.worker.capacity import Capacity, Queue
from outbox.worker.scans import Room, ScanBudget, find_room

log = structlog.get_logger(__name__)

# How often an entry that waits for the operator, to put back a key for instance, is tried again.
_MISCONFIGURED_RETRY_SECONDS = 60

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


def claim(
    capacity: Capacity, scans: ScanBudget | None = None, *, held: Iterable[Claim] = ()
) -> list[Claim]:
    """Leases as many due entries as can start at once. Unknown actions wait for a newer worker.

    `held` are this worker's unrecorded claims. It never takes one of them for lost.
    """
    room = find_room(capacity, scans or ScanBudget())
    if not room:
        return []
    ours = {(claim.entry.key, claim.entry.claims) for claim in held}
    try:
        return _claim(room, ours, lambda handler, entries: handler.prepare(entries))
    except outages.ERRORS:
        raise
    except Exception:  # One entry may be at fault. It may have aborted the transaction too.
        return _claim(room, ours, _prepare_one_by_one)


def extend_lease(entry: Entry, now: datetime) -> None:
    entry.due_at = now + timedelta(seconds=settings.OUTBOX_LEASE_SECONDS)


def _claim(
    room: list[Room],
    ours: set[tuple[str, int]],
    prepare: Callable[[Handler[Any], list[Entry]], list[Call]],
) -> list[Claim]:
    # Deadlines count from before the lease, so a worker that stalls cannot send after losing it.
    started = time.monotonic()
    with units.begin("worker") as unit:
        unit.by_index()
        sql = _DUE.format(columns=rows.table(Entry).columns)
        destinations, calls, since = map(list, zip(*room, strict=True))
        with unit.in_index_order():
            params = [destinations, calls, since, unit.now, list(handlers.registry)]
            due = [unit.track(entry) for entry in rows.query(Entry, sql, params, name="claim")]
        hinted = {entry.key for entry in due if entry.hinted}
        leased = []
        for entry in due:
            # This worker's lease can expire on a clock jump or a long lock. It is only renewed.
            if not (entry.claimed_at and (entry.key, entry.claims) in ours):
                leased.append(_lease(unit, entry))
            extend_lease(entry, unit.now)
        return [
            Claim(entry, Queue.of(entry), call, entry.key in hinted, started + _timeout(handler))
            for handler, entries in handlers.grouped(leased).items()
            for entry, call in zip(entries, prepare(handler, entries), strict=True)
        ]


def _lease(unit: Unit, entry: Entry) -> Entry:
    if entry.claimed_at:
        unit.create(
            Try,
            entry_id=entry.key,
            merchant_id=entry.merchant_id,
            started_at=entry.claimed_at,
            sent=entry.state == State.LIVE,
            outcome="lost",
            detail="The worker stopped or stalled before it recorded an answer.",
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


def _prepare_one_by_one(handler: Handler[Any], entries: list[Entry]) -> list[Call]:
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
