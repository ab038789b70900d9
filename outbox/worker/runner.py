"""The worker: one thread claims and records in batches, and many threads make the calls."""

import time
from collections import Counter
from contextlib import suppress
from queue import Empty, SimpleQueue

from django.conf import settings
from django.db import connection

from outbox import clock, loop
from outbox.db import wakeups
from outbox.handlers import Verdict
from outbox.worker import claiming, recording
from outbox.worker.calling import Report, ThreadPool
from outbox.worker.capacity import Capacity
from outbox.worker.claiming import Claim
from outbox.worker.deferred import Deferred
from outbox.worker.scans import ScanBudget

# How long due work can wait when no wake-up announces it: a retry, or a lost notification.
_POLL_SECONDS = 0.25
# How long answers wait for more, to share a transaction with them. They wait only for destinations
# that have just answered quickly, since a slow one would otherwise delay every turn.
_LINGER_SECONDS = 0.025
_QUICK_ANSWER_SECONDS = 0.5
# Much of a turn's cost is the same for one answer as for many. So until it has a full batch, a
# worker waits for such calls a little longer than its last turn took. Batches then grow as the
# machine gets busy.
_FULL_BATCH = 32
_REST_PER_TURN = 1.5
_MAX_REST_SECONDS = 0.075
# How long a single run waits for a locked row, to do the work that follows from its answer.
_DRAIN_LOCK_SECONDS = 5


class Worker:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self._capacity = Capacity()
        self._scans = ScanBudget()
        self._inbox: SimpleQueue[Report | None] = SimpleQueue()  # None is a wake-up.
        self._threads = ThreadPool(self._inbox.put)
        self._calling: dict[int, Claim] = {}
        self._unrecorded: list[Report] = []
        self._quick_destinations: set[str] = set()  # Those that answered quickly, lately.
        self._deferred = Deferred()
        self._notify_muted_until = 0.0
        self._polled_at = 0.0

    def run(self, stop: loop.Stop) -> None:
        """Works until told to stop, and then finishes what it has started."""
        wakeups.listen(lambda: self._inbox.put(None))
        with clock.watching():
            try:
                loop.repeat(self._turn, stop)
            finally:
                self._finish()

    def drain(self, stop: loop.Stop | None = None) -> None:
        """Runs what is due, with the work that follows from it, and returns."""
        self._scans.must_find_all = True
        try:
            while not (stop and stop.requested) and (
                self._start() or self._calling or self._deferred.any_newer_than(_DRAIN_LOCK_SECONDS)
            ):
                self._collect()
                self._record()
        finally:
            self._finish()

    def _turn(self) -> float:
        clock.check()
        began = time.monotonic()
        self._record()
        self._start()
        # A turn that waited for a lock was slow, but not busy.
        busy = 0 if self._deferred else time.monotonic() - began
        self._collect(rest=min(_REST_PER_TURN * busy, _MAX_REST_SECONDS))
        return 0

    def _start(self) -> int:
        self._polled_at = time.monotonic()
        held = [*self._calling.values(), *self._deferred.claims]
        claims = claiming.claim(self._capacity, self._scans, held=held)
        # If healthy destinations had nothing to claim, the failing ones need not wait for them.
        if not claims and self._capacity.end_cooldowns():
            claims = claiming.claim(self._capacity, self._scans, held=held)
        for claim in claims:
            self._capacity.start(claim.queue)
            self._calling[id(claim)] = claim
            self._threads.submit(claim)
        self._threads.grow_to(len(self._calling))  # No call waits behind another.
        return len(claims)

    def _collect(self, *, rest: float = 0) -> None:
        rest_until = time.monotonic() + rest
        if connection.settings_dict["OPTIONS"]["pool"]["max_size"] == 1:
            connection.close()  # The `house` driver needs the only connection while we wait.
        timeout = min(_POLL_SECONDS, self._deferred.seconds_to_next())
        if self._polled_at < self._notify_muted_until:
            # NOTIFY is rate-limited, so poll again when that window closes.
            timeout = max(0, self._notify_muted_until - time.monotonic())
        with suppress(Empty):
            self._receive(self._inbox.get(timeout=timeout))
            self._gather(linger_until=time.monotonic() + _LINGER_SECONDS, rest_until=rest_until)

    def _gather(self, *, linger_until: float, rest_until: float) -> None:
        """Takes in what has come, and waits for quick calls. Raises `Empty` once time is up."""
        while not self._inbox.empty() or self._capacity.is_calling(self._quick_destinations):
            until = linger_until if self._unrecorded else 0
            if len(self._unrecorded) < _FULL_BATCH:
                until = max(until, rest_until)
            self._receive(self._inbox.get(timeout=max(0, until - time.monotonic())))

    def _receive(self, report: Report | None) -> None:
        if report is None:
            self._notify_muted_until = time.monotonic() + wakeups.MIN_INTERVAL_SECONDS
            return
        claim = self._calling.pop(id(report.claim))
        self._capacity.finish(claim.queue, answered=report.result.verdict is not Verdict.RETRY)
        self._unrecorded.append(report)
        self.outcomes[report.result.outcome] += 1
        if report.seconds < _QUICK_ANSWER_SECONDS:
            self._quick_destinations.add(claim.queue.destination)
        else:
            self._quick_destinations.discard(claim.queue.destination)

    def _record(self) -> float:
        """If the database is down this raises, and the answers are kept for the next turn."""
        if self._unrecorded:
            self._deferred.add(recording.record(self._unrecorded))
            self._quick_destinations &= {it.claim.queue.destination for it in self._unrecorded}
            self._unrecorded = []
        self._deferred.retry()
        return 0

    def _finish(self) -> None:
        had_work = self._has_work()
        # Past the lease, the answers belong to whoever claims those entries next.
        until = time.monotonic() + settings.OUTBOX_LEASE_SECONDS
        while self._has_work() and time.monotonic() < until:
            if self._calling or self._deferred:
                self._collect()
            time.sleep(loop.attempt(self._record))
        if had_work:
            wakeups.send()
        self._threads.shut_down()

    def _has_work(self) -> bool:
        return bool(self._calling or self._unrecorded or self._deferred)
