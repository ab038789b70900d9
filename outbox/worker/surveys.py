"""Keeps the search for due work cheap when thousands of destinations have work for later.

A full survey visits every destination that has anything scheduled, if only a look at last month's
refund. With few of them it costs nothing, and is made every time. With many, it gets a share of
the worker's time, and in between only the destinations that lately had work are visited.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_SHARE = 0.05
# The share is of this long, so a worker that has been idle can make several surveys in a row.
_SPAN_SECONDS = 4
# However slow a full survey is, no destination waits longer than this to be noticed.
_LONGEST_GAP_SECONDS = 0.5
_LATELY_SECONDS = 10


class Surveys:
    def __init__(self) -> None:
        self._paid_for_at = 0.0
        self._seen_at: dict[str, float] = {}

    @property
    def can_afford_full(self) -> bool:
        return time.monotonic() >= self._paid_for_at

    @property
    def lately_due(self) -> list[str]:
        since = time.monotonic() - _LATELY_SECONDS
        self._seen_at = {name: at for name, at in self._seen_at.items() if at > since}
        return list(self._seen_at)

    @contextmanager
    def full(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        now = time.monotonic()
        paid_for_at = max(self._paid_for_at, now - _SPAN_SECONDS) + (now - began) / _SHARE
        self._paid_for_at = min(paid_for_at, now + _LONGEST_GAP_SECONDS)

    def note_due(self, destinations: Iterable[str]) -> None:
        self._seen_at |= dict.fromkeys(destinations, time.monotonic())
