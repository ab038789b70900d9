"""Lets requests that arrive together share their round trips to the database.

A request that finds none of its kind under way runs at once. Those that arrive meanwhile form the
next group, and the first of them does the work of all. So a quiet server waits for nothing, and
groups grow only as it gets busy.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Job = TypeVar("Job")
T = TypeVar("T")

# A group starts after this long, even if the one before it is still held up, as by a lock.
MAX_WAIT_SECONDS = 0.05


@dataclass(eq=False)
class _Group(Generic[Job, T]):
    jobs: list[Job] = field(default_factory=list)
    results: Future[Sequence[T]] = field(default_factory=Future)
    has_started: bool = False


class Groups(Generic[Job, T]):
    """`work` gives a result for each of a group's jobs. What it raises is raised for them all."""

    def __init__(self, work: Callable[[list[Job]], Sequence[T]]) -> None:
        self._work = work
        self._latest: dict[Hashable, _Group[Job, T]] = {}
        self._lock = threading.Lock()

    def run(self, kind: Hashable, job: Job) -> T:
        """The job's result, whichever thread works it out."""
        with self._lock:
            group = earlier = self._latest.get(kind)
            if group is None or group.has_started:
                group = self._latest[kind] = _Group()
            place = len(group.jobs)
            group.jobs.append(job)
        if place == 0:
            self._lead(kind, group, earlier)
        return group.results.result()[place]

    def _lead(self, kind: Hashable, group: _Group[Job, T], earlier: _Group[Job, T] | None) -> None:
        if earlier:
            wait([earlier.results], MAX_WAIT_SECONDS)
        with self._lock:
            group.has_started = True
        try:
            group.results.set_result(self._work(group.jobs))
        except BaseException as error:
            group.results.set_exception(error)
        with self._lock:
            if self._latest.get(kind) is group:
                del self._latest[kind]
