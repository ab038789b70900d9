"""The worker: one thread claims and records in batches, and many threads make the calls."""

import time
from collections import Counter
from contextlib import suppress
from queue import Empty, SimpleQueue

from django.conf import settings

from outbox import handlers, loop
from outbox.db import wakeups
from outbox.handlers import Verdict
from outbox.worker import claiming, recording
from outbox.worker.callers import Callers
from outbox.worker.calling import Report
from outbox.worker.capacity import Capacity
from outbox.worker.claiming import Claim
from outbox.worker.surveys import Surveys

# How long due work can wait when no wake-up announces it: a retry, or a lost notification.
_POLL_SECONDS = 0.25
# How long answers wait for more, to share a transaction with them. They wait only for destinations
# that are answering, since one that hangs would otherwise slow every turn.
_LINGER_SECONDS = 0.025


class Worker:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self._capacity = Capacity()
        self._surveys = Surveys()
        self._inbox: SimpleQueue[Report | None] = SimpleQueue()  # None is a wake-up.
        self._callers = Callers(self._inbox.put)
        self._unrecorded: list[Report] = []
        self._answering: set[str] = set()  # Their destinations.
        self._quiet_until = 0.0
        self._looked_at = 0.0

    def run(self, stop: loop.Stop) -> None:
        """Works until told to stop, and then finishes what it has started."""
        wakeups.listen(lambda: self._inbox.put(None))
        try:
            loop.repeat(self._turn, stop)
        finally:
            self._finish()

    def drain(self, stop: loop.Stop | None = None) -> None:
        """Runs what is due, with the work that follows from it, and returns."""
        try:
            while not (stop and stop.requested) and (self._start() or self._capacity.in_flight):
                self._collect()
                self._record()
        finally:
            self._finish()

    def _turn(self) -> float:
        self._record()
        self._start()
        self._collect()
        return 0

    def _start(self) -> int:
        self._looked_at = time.monotonic()
        claims = claiming.claim(self._capacity, self._surveys)
        if not claims and self._capacity.end_rests():  # Those who were let go first could not.
            claims = claiming.claim(self._capacity, self._surveys)
        for claim in claims:
            self._capacity.start(claim.entry.destination, background=_is_background(claim))
            self._callers.take(claim)
        self._callers.grow_to(self._capacity.in_flight)  # No call waits behind another.
        return len(claims)

    def _collect(self) -> None:
        # Work that was queued just after a wake-up has sent none of its own.
        unannounced = self._looked_at < self._quiet_until
        patience = max(0, self._quiet_until - time.monotonic()) if unannounced else _POLL_SECONDS
        with suppress(Empty):
            self._receive(self._inbox.get(timeout=patience))
            until = time.monotonic() + _LINGER_SECONDS
            while not self._inbox.empty() or self._capacity.is_calling(self._answering):
                self._receive(self._inbox.get(timeout=max(0, until - time.monotonic())))

    def _receive(self, report: Report | None) -> None:
        if report is None:
            self._quiet_until = time.monotonic() + wakeups.QUIET_SECONDS
        else:
            self._unrecorded.append(report)
            self._answering.add(report.claim.entry.destination)
            self.outcomes[report.result.outcome] += 1
            self._capacity.finish(
                report.claim.entry.destination,
                background=_is_background(report.claim),
                answered=report.result.verdict is not Verdict.RETRY,
            )

    def _record(self) -> float:
        """If the database is down this raises, and the answers are kept for the next turn."""
        if self._unrecorded:
            recording.record(self._unrecorded)
            self._unrecorded, self._answering = [], set()
        return 0

    def _finish(self) -> None:
        recorded_any = bool(self._capacity.in_flight or self._unrecorded)
        # Past the lease, the answers belong to whoever claims those entries next.
        until = time.monotonic() + settings.OUTBOX_LEASE_SECONDS
        while (self._capacity.in_flight or self._unrecorded) and time.monotonic() < until:
            if self._capacity.in_flight:
                self._collect()
            time.sleep(loop.attempt(self._record))
        if recorded_any:
            wakeups.send()
        self._callers.dismiss()


def _is_background(claim: Claim) -> bool:
    return handlers.of(claim.entry).background
