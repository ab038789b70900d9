"""The threads that make a worker's calls.

An executor would do, but its future and its semaphore cost a tenth of a quick call.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from django.db import DEFAULT_DB_ALIAS, Error, connections

from outbox import calling
from outbox.calling import Report
from outbox.claiming import Claim


class Callers:
    def __init__(self, report: Callable[[Report], None]) -> None:
        self._report = report
        self._claims: SimpleQueue[Claim | None] = SimpleQueue()  # None ends a thread.
        self._threads = 0

    def start(self, claims: list[Claim], *, in_flight: int) -> None:
        """`in_flight` counts these too. Each call has a thread, so none waits behind another."""
        for claim in claims:
            self._claims.put(claim)
        while self._threads < in_flight:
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
