"""Keeps the search for due work cheap when thousands of destinations have work for later.

A full scan visits every destination that has anything scheduled, if only a look at last month's
refund. With few of them it costs nothing, and is made every time. With many, it gets a share of
the worker's time, and in between only the destinations that recently had work are visited.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# Full scans get this share of the worker's time. It is measured over a window, so that a worker
# that has been idle can make several in a row.
_SHARE_OF_TIME = 0.05
_WINDOW_SECONDS = 4
# However slow a full scan is, no destination waits longer than this to be noticed.
_LONGEST_GAP_SECONDS = 0.5
_RECENT_SECONDS = 10


class ScanBudget:
    def __init__(self) -> None:
        self._next_full_at = 0.0
        self._seen_at: dict[str, float] = {}

    @property
    def allows_full_scan(self) -> bool:
        return time.monotonic() >= self._next_full_at

    @property
    def recently_due(self) -> list[str]:
        since = time.monotonic() - _RECENT_SECONDS
        self._seen_at = {name: at for name, at in self._seen_at.items() if at > since}
        return list(self._seen_at)

    @contextmanager
    def full_scan(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        now = time.monotonic()
        next_at = max(self._next_full_at, now - _WINDOW_SECONDS) + (now - began) / _SHARE_OF_TIME
        self._next_full_at = min(next_at, now + _LONGEST_GAP_SECONDS)

    def note_due(self, destinations: Iterable[str]) -> None:
        self._seen_at |= dict.fromkeys(destinations, time.monotonic())
