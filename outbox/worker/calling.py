"""The second step of a try: make the call, under its deadline, with no transaction open."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue

import structlog
from django.db import DEFAULT_DB_ALIAS, Error, connections

from outbox import http
from outbox.handlers import Result, Verdict
from outbox.worker.claiming import Claim

log = structlog.get_logger(__name__)


@dataclass(frozen=True, slots=True)
class Report:
    claim: Claim
    result: Result
    seconds: float


def call(claim: Claim) -> Report:
    """Never raises: a call that crashes may have had its effect, like one that timed out."""
    started = time.monotonic()
    if started >= claim.deadline:
        late = Result(Verdict.RETRY, "late", "The worker stalled before the call.", sent=False)
        return Report(claim, late, 0)
    try:
        with http.deadline(claim.deadline):
            result = claim.call()
    except Exception as error:
        log.exception("call crashed", entry=claim.entry.key, object=claim.entry.subject)
        result = Result(Verdict.RETRY, "error", f"The call raised {type(error).__name__}.")
    return Report(claim, result, time.monotonic() - started)


class ThreadPool:
    """Makes the calls. An executor would do, but its futures are slow beside a quick call."""

    def __init__(self, report: Callable[[Report], None]) -> None:
        self._report = report
        self._claims: SimpleQueue[Claim | None] = SimpleQueue()  # None ends a thread.
        self._threads = 0

    def submit(self, claim: Claim) -> None:
        self._claims.put(claim)

    def grow_to(self, threads: int) -> None:
        while self._threads < threads:
            threading.Thread(target=self._work, name="outbox-call", daemon=True).start()
            self._threads += 1

    def shut_down(self) -> None:
        for _ in range(self._threads):
            self._claims.put(None)
        self._threads = 0

    def _work(self) -> None:
        database = connections[DEFAULT_DB_ALIAS]
        while claim := self._claims.get():
            self._report(call(claim))
            if database.connection:  # There are far more threads than connections.
                with suppress(Error):
                    database.close()
