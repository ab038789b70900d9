"""Finds the destinations that have work due, cheaply even when thousands have work for later.

A full scan visits every destination that has anything scheduled, if only a look at last month's
refund. With few of them it costs nothing, and is made every time. With many, it gets a share of
the worker's time, and in between only the destinations that recently had work are visited.

Somebody's open transaction makes a full scan slow too, since it steps over the dead rows at the
head of each queue. The visits in between start after those.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from outbox import handlers
from outbox.db import rows
from outbox.models import Pause
from outbox.worker.capacity import Capacity, Queue

# Full scans get this share of the worker's time. It is measured over a window, so that a worker
# that has been idle can make several in a row.
_SHARE_OF_TIME = 0.05
_WINDOW_SECONDS = 4
# They are never further apart than this, unless they are slow: those get a fifth of the time,
# up to a longer gap.
_MAX_GAP_SECONDS = 0.5
_GAP_PER_SLOW_SCAN, _MAX_SLOW_GAP_SECONDS = 4, 2
_RECENT_SECONDS = 10
# Work is due from when its transaction began. What commits later than this waits for a full scan.
_COMMIT_DELAY = timedelta(seconds=1)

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
    SELECT first.* FROM unnest(%s::text[], %s::timestamptz[]) named(name, since), LATERAL (
        SELECT destination, merchant_id, action, subject, due_at FROM outbox_entry
        WHERE destination = name AND due_at BETWEEN since AND %s AND action = ANY(%s)
        ORDER BY due_at LIMIT 1) first)
"""
_DUE_HEADS = """
SELECT due_at, destination, merchant_id, action, subject FROM head
WHERE due_at <= %s
  AND NOT EXISTS (SELECT FROM outbox_pause WHERE destination IN (head.destination, %s))
"""


class Room(NamedTuple):
    """How many calls a destination may start, and when its oldest work fell due."""

    destination: str
    calls: int
    since: datetime


class ScanBudget:
    def __init__(self) -> None:
        self.must_find_all = False  # For a run that ends when it finds nothing.
        self._next_full_at = 0.0
        self._last_took = self._slow_gap = 0.0
        self._seen_at: dict[str, float] = {}
        self.recently_due: dict[str, datetime] = {}  # Each with the time at which its queue starts.

    @property
    def allows_full_scan(self) -> bool:
        return time.monotonic() >= self._next_full_at

    @property
    def allows_idle_scan(self) -> bool:
        """A slow scan would hold up the work that arrives meanwhile."""
        return self.must_find_all or self._slow_gap <= _MAX_GAP_SECONDS

    @contextmanager
    def full_scan(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        now = time.monotonic()
        took = now - began
        # One alone may only have met a stall.
        self._slow_gap = min(_GAP_PER_SLOW_SCAN * min(took, self._last_took), _MAX_SLOW_GAP_SECONDS)
        self._last_took = took
        next_at = max(self._next_full_at, now - _WINDOW_SECONDS) + took / _SHARE_OF_TIME
        self._next_full_at = min(next_at, now + max(_MAX_GAP_SECONDS, self._slow_gap))

    def note_due(self, heads: Mapping[str, datetime], now: datetime) -> None:
        at = time.monotonic()
        kept = {name: seen for name, seen in self._seen_at.items() if seen > at - _RECENT_SECONDS}
        self._seen_at = kept | dict.fromkeys(heads, at)
        latest = now - _COMMIT_DELAY
        self.recently_due = {name: min(heads.get(name, now), latest) for name in self._seen_at}


def find_room(capacity: Capacity, scans: ScanBudget) -> list[Room]:
    actions, now = list(handlers.registry), timezone.now()
    if not scans.allows_full_scan:
        named = [list(scans.recently_due), list(scans.recently_due.values()), now, actions]
        room = _scan(capacity, scans, _NAMED_HEADS, named, now)
        # A worker with nothing else to do looks everywhere, so `--once` leaves no work behind.
        if room or capacity.in_flight or not scans.allows_idle_scan:
            return room
    with scans.full_scan():
        return _scan(capacity, scans, _EVERY_HEAD, [actions, actions], now)


def _scan(
    capacity: Capacity, scans: ScanBudget, heads: str, params: list[Any], now: datetime
) -> list[Room]:
    """Shares the free threads between the destinations with work due, longest waiting first."""
    scan = rows.Statement(heads + _DUE_HEADS, [*params, now, Pause.EVERYTHING], "scan")
    # One round trip is one transaction.
    found = sorted(rows.execute(rows.NO_SORTING, *rows.BY_INDEX, scan))
    due = {
        Queue(destination, merchant_id, handlers.find(action, subject).background): since
        for since, destination, merchant_id, action, subject in found
    }
    scans.note_due({queue.destination: since for queue, since in due.items()}, now)
    calls = capacity.share(list(due))
    return [Room(name, calls[name], since) for (name, *_), since in due.items() if name in calls]
