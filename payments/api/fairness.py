"""Shares a web process between parties, such as merchants, so that none can take all of it.

One rule serves for everything that is shared: a party may hold no more than is left free. So the
first gets at most a half, the next a half of the rest, and a newcomer still finds room.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import connection

_current = threading.local()


class Quota:
    """A bounded amount of something, which is refused at once when a party has had its share."""

    def __init__(self, total: int) -> None:
        self._free = total
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def take(self, party: str, amount: int = 1, *, limit: int | None = None) -> Iterator[bool]:
        """Yields whether the party got the amount, and gives it back afterwards."""
        with self._lock:
            wanted = self._held[party] + amount
            if granted := wanted <= min(self._free, limit or self._free):
                self._add(party, amount)
        try:
            yield granted
        finally:
            if granted:
                with self._lock:
                    self._add(party, -amount)

    def _add(self, party: str, amount: int) -> None:
        self._free -= amount
        self._held[party] += amount
        if not self._held[party]:
            del self._held[party]


@dataclass(slots=True)
class _Turn:
    start: Callable[[], object]
    expire: Callable[[], object] | None  # None for work that has begun, and so must be finished.
    queued_at: float


class Scheduler:
    """Runs jobs on threads, `slots` at a time. A free slot goes to the party that has the fewest.

    A job may need a database connection, so parties get no more than their share of those either.
    """

    def __init__(self, slots: int, *, connections: int) -> None:
        self.sole_merchant: str | None = None  # With no rival, it has to leave only an eighth free.
        self._slots = slots
        self._shared = min(slots, connections)
        self._running: Counter[str] = Counter()
        self._busy = 0
        self._queues: dict[str, deque[_Turn]] = {}
        self._lock = threading.Lock()
        # A job that has released its slot keeps its thread. Quotas bound how many do.
        self._threads = ThreadPoolExecutor(slots + 2048, thread_name_prefix="web")

    def submit(
        self, party: str, job: Callable[[], object], *, on_expiry: Callable[[], object] | None
    ) -> None:
        """Queues a job. If `expire` finds it still queued, `on_expiry` is called in its place."""
        self._enqueue(party, lambda: self._threads.submit(self._run, party, job), on_expiry)

    def expire(self, *, older_than: float) -> None:
        """Drops the jobs that have been queued for that many seconds."""
        oldest = time.monotonic() - older_than
        with self._lock:
            for party, queue in list(self._queues.items()):
                for turn in [t for t in queue if t.queued_at <= oldest]:
                    if turn.expire:
                        queue.remove(turn)
                        turn.expire()
                if not queue:
                    del self._queues[party]

    def release(self, party: str) -> None:
        with self._lock:
            self._busy -= 1
            self._running[party] -= 1
            if not self._running[party]:
                del self._running[party]
            self._dispatch()

    def reacquire(self, party: str) -> None:
        started = threading.Event()
        self._enqueue(party, started.set, None)
        started.wait()

    def _run(self, party: str, job: Callable[[], object]) -> None:
        _current.slot = self, party
        try:
            job()
        finally:
            self.release(party)

    def _enqueue(
        self, party: str, start: Callable[[], object], expire: Callable[[], object] | None
    ) -> None:
        with self._lock:
            queue = self._queues.setdefault(party, deque())
            queue.append(_Turn(start, expire, time.monotonic()))
            self._dispatch()

    def _dispatch(self) -> None:
        while self._queues and self._busy < self._slots:
            party = min(self._queues, key=self._running.__getitem__)
            reserve = held = self._running[party]
            if party == self.sole_merchant:
                reserve = min(held, max(1, self._shared // 8))
            if held and reserve >= self._shared - self._busy:
                return
            queue = self._queues.pop(party)
            turn = queue.popleft()
            if queue:
                self._queues[party] = queue  # At the back, so that equals take turns.
            self._busy += 1
            self._running[party] += 1
            turn.start()


def is_scheduled() -> bool:
    """Whether this thread is one of `serve`'s. Under another WSGI server, it has no slot."""
    return hasattr(_current, "slot")


@contextmanager
def slot_released() -> Iterator[None]:
    """Lets other requests have this one's slot and database connection while it waits."""
    connection.close()
    if not is_scheduled():
        yield
        return
    scheduler, party = _current.slot
    scheduler.release(party)
    try:
        yield
    finally:
        scheduler.reacquire(party)
