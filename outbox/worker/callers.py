"""The threads that make a worker's calls.

An executor would do, but its future and its semaphore are slow beside a quick call.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from django.db import DEFAULT_DB_ALIAS, Error, connections

from outbox.worker import calling
from outbox.worker.calling import Report
from outbox.worker.claiming import Claim


class Callers:
    def __init__(self, report: Callable[[Report], None]) -> None:
        self._report = report
        self._claims: SimpleQueue[Claim | None] = SimpleQueue()  # None ends a thread.
        self._threads = 0

    def take(self, claim: Claim) -> None:
        self._claims.put(claim)

    def grow_to(self, threads: int) -> None:
        while self._threads < threads:
            threading.Thread(target=self._work, name="outbox-call", daemon=True).start()
            self._threads += 1

    def dismiss(self) -> None:
        for _ in range(self._threads):
            self._claims.put(None)
        self._threads = 0

    def _work(self) -> None:
        database = connections[DEFAULT_DB_ALIAS]
        while claim := self._claims.get():
            self._report(calling.call(claim))
            if database.connection:  # A call that used the database gives it back.
                with suppress(Error):
                    database.close()
