"""Shares one process's threads between destinations."""

import time
from collections import Counter
from collections.abc import Iterable

from django.conf import settings

# A destination earns its calls, so one that hangs from the start ties up only this many.
_FIRST_CAP = 4
# One that keeps failing lets others go first for this long after each call. Its single call would
# otherwise add several statements to each of their turns.
_REST_SECONDS = 0.1


class Capacity:
    """Counts calls in flight. A destination's cap doubles when it answers, and halves when not."""

    def __init__(self) -> None:
        self._threads: int = settings.OUTBOX_CONCURRENCY
        self._highest_cap: int = settings.OUTBOX_DESTINATION_CONCURRENCY
        self._caps: dict[str, int] = {}
        self._calls: Counter[str] = Counter()
        self._rests_until: dict[str, float] = {}
        self._background = 0
        self.in_flight = 0

    def share(self, waiting: list[tuple[str, bool]]) -> dict[str, int]:
        """How many calls each destination may start, given with whether it is background."""
        free = self._threads - self.in_flight
        free_background = max(1, self._threads // 2) - self._background
        wanting = [(name, background) for name, background in waiting if self._room(name) > 0]
        now = time.monotonic()
        wanting = [one for one in wanting if self._rests_until.get(one[0], 0) <= now] or wanting
        shares = {}
        for served, (name, background) in enumerate(wanting):
            calls = min(self._room(name), free, max(1, free // (len(wanting) - served)))
            if background:
                calls = min(calls, free_background)
                free_background -= calls
            if calls > 0:
                shares[name] = calls
                free -= calls
        return shares

    def start(self, destination: str, *, background: bool) -> None:
        self._calls[destination] += 1
        self._background += background
        self.in_flight += 1

    def finish(self, destination: str, *, background: bool, answered: bool) -> None:
        self._calls[destination] -= 1
        self._background -= background
        self.in_flight -= 1
        cap = self._cap(destination)
        self._caps[destination] = cap * 2 if answered else max(1, cap // 2)
        if cap == 1 and not answered:
            self._rests_until[destination] = time.monotonic() + _REST_SECONDS

    def end_rests(self) -> bool:
        """Returns whether there were any."""
        rests, self._rests_until = self._rests_until, {}
        return bool(rests)

    def is_calling(self, destinations: Iterable[str]) -> bool:
        return any(self._calls[name] for name in destinations)

    def _cap(self, destination: str) -> int:
        return min(self._caps.get(destination, _FIRST_CAP), self._highest_cap)

    def _room(self, destination: str) -> int:
        return self._cap(destination) - self._calls[destination]
