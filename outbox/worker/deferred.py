"""Answers that could not be recorded because someone else holds a lock that they need.

The worker serves every merchant, so it waits for no row. It keeps the answer and the entry's lease,
and tries again on later turns. The call is not repeated, and no retry is used up.
"""

import time
from bisect import insort
from collections.abc import Iterable
from typing import NamedTuple

from django.conf import settings

from outbox.db import units
from outbox.models import Entry
from outbox.worker import claiming, recording
from outbox.worker.calling import Report

# Most locks last a few milliseconds. One that has lasted longer is asked for less often.
_MIN_WAIT_SECONDS = 0.02
_MAX_WAIT_SECONDS = 2
# How long one turn of the worker may spend on deferred answers, however many there are.
_TURN_SECONDS = 0.01


class _Answer(NamedTuple):
    retry_at: float
    deferred_at: float
    report: Report


class Deferred:
    def __init__(self) -> None:
        self._answers: list[_Answer] = []  # The next to be tried is first.
        self._renewed_at = 0.0

    def __bool__(self) -> bool:
        return bool(self._answers)

    def add(self, reports: Iterable[Report]) -> None:
        for report in reports:
            self._schedule(report, deferred_at=time.monotonic())

    def any_newer_than(self, seconds: float) -> bool:
        return any(time.monotonic() - answer.deferred_at < seconds for answer in self._answers)

    def seconds_to_next(self) -> float:
        retry_at = self._answers[0].retry_at if self._answers else float("inf")
        return max(_MIN_WAIT_SECONDS, retry_at - time.monotonic())

    def retry(self) -> None:
        """If the database is down this raises, and loses no answer."""
        began = time.monotonic()
        while self._answers and self._answers[0].retry_at <= began:
            _, deferred_at, report = self._answers[0]
            still_locked = recording.record([report], lock_timeout=recording.BRIEF_LOCK_TIMEOUT)
            del self._answers[0]
            if still_locked:
                self._schedule(report, deferred_at=deferred_at)
            if time.monotonic() - began > _TURN_SECONDS:
                break
        if self._answers and began - self._renewed_at > settings.OUTBOX_LEASE_SECONDS / 4:
            self._renew_leases()
            self._renewed_at = began

    @property
    def claims(self) -> list[claiming.Claim]:
        return [answer.report.claim for answer in self._answers]

    def _schedule(self, report: Report, *, deferred_at: float) -> None:
        now = time.monotonic()
        wait = min(max(_MIN_WAIT_SECONDS, (now - deferred_at) / 4), _MAX_WAIT_SECONDS)
        insort(self._answers, _Answer(now + wait, deferred_at, report), key=lambda it: it.retry_at)

    def _renew_leases(self) -> None:
        claims = {claim.entry.key: claim for claim in self.claims}
        with units.begin("worker") as unit:
            for entry in unit.lock(Entry, key=list(claims), skip_locked=True):
                if recording.holds(claims[entry.key], entry):
                    claiming.extend_lease(entry, unit.now)
