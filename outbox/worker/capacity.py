"""Shares one process's threads between merchants, and each merchant's between its destinations."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.conf import settings

from outbox import handlers
from outbox.models import Entry

# A destination's cap grows only as it answers, so one that hangs ties up only this many threads.
_FIRST_CAP = 4
# A failing destination is skipped for this long after each call, if healthy ones have work.
# Claiming and recording its one call would otherwise slow every turn.
_COOLDOWN_SECONDS = 0.1
# A merchant with no call in flight gets a thread beyond OUTBOX_CONCURRENCY. This bounds the memory
# of those threads, should thousands of merchants' calls hang at once.
_MAX_EXTRA_THREADS = 1000


class Queue(NamedTuple):
    """One destination's work."""

    destination: str
    merchant_id: str
    background: bool

    @classmethod
    def of(cls, entry: Entry) -> "Queue":
        return cls(entry.destination, entry.merchant_id, handlers.of(entry).background)

    @property
    def owner(self) -> tuple[str, bool]:
        """A merchant's webhooks are counted apart, so that they never delay its own payments."""
        return self.merchant_id, self.background


class Capacity:
    """Counts calls in flight. A destination's cap doubles when it answers, and halves when not."""

    def __init__(self) -> None:
        self._threads: int = settings.OUTBOX_CONCURRENCY
        self._highest_cap: int = settings.OUTBOX_DESTINATION_CONCURRENCY
        self._caps: dict[str, int] = {}
        self._by_destination: Counter[str] = Counter()
        self._by_owner: Counter[tuple[str, bool]] = Counter()
        self._cooldown_until: dict[str, float] = {}
        self._background = 0
        self.in_flight = 0

    def share(self, due: list[Queue]) -> Counter[str]:
        """How many calls each destination may start. Ties go to the one that is listed first."""
        free = self._threads - self.in_flight
        free_background = max(1, self._threads // 2) - self._background
        now = time.monotonic()
        ready = [queue for queue in due if self._room(queue.destination) > 0]
        ready = [q for q in ready if self._cooldown_until.get(q.destination, 0) <= now] or ready
        shares: Counter[str] = Counter()
        for owner_calls, _, queue in self._in_fair_order(ready, limit=max(1, free)):
            fits = free > 0 and (free_background > 0 or not queue.background)
            if fits or (owner_calls == 0 and free > -_MAX_EXTRA_THREADS):
                shares[queue.destination] += 1
                free -= 1
                free_background -= queue.background
        return shares

    def start(self, queue: Queue) -> None:
        self._count(queue, 1)

    def finish(self, queue: Queue, *, answered: bool) -> None:
        self._count(queue, -1)
        cap = self._cap(queue.destination)
        self._caps[queue.destination] = cap * 2 if answered else max(1, cap // 2)
        if cap == 1 and not answered:
            self._cooldown_until[queue.destination] = time.monotonic() + _COOLDOWN_SECONDS

    def end_cooldowns(self) -> bool:
        """Returns whether there were any."""
        ended, self._cooldown_until = self._cooldown_until, {}
        return bool(ended)

    def is_calling(self, destinations: Iterable[str]) -> bool:
        return any(self._by_destination[name] for name in destinations)

    def _in_fair_order(self, ready: list[Queue], *, limit: int) -> list[tuple[int, int, Queue]]:
        """Each call that could start, with how many its merchant would have in flight before it."""
        by_owner: dict[tuple[str, bool], list[tuple[int, int, Queue]]] = defaultdict(list)
        for place, queue in enumerate(ready):
            calls = self._by_destination[queue.destination]
            room = min(self._room(queue.destination), limit)
            by_owner[queue.owner] += [(calls + n, place, queue) for n in range(room)]
        return sorted(
            (owner_calls, place, queue)
            for owner, calls_to_start in by_owner.items()
            for owner_calls, (_, place, queue) in enumerate(
                sorted(calls_to_start)[:limit], start=self._by_owner[owner]
            )
        )

    def _count(self, queue: Queue, change: int) -> None:
        self._by_destination[queue.destination] += change
        self._by_owner[queue.owner] += change
        self._background += change * queue.background
        self.in_flight += change

    def _cap(self, destination: str) -> int:
        return min(self._caps.get(destination, _FIRST_CAP), self._highest_cap)

    def _room(self, destination: str) -> int:
        return self._cap(destination) - self._by_destination[destination]
