"""Idle connections, kept for the next call to the same origin."""

import os
import threading
import time

from django.conf import settings

from outbox.http.connections import Connection
from outbox.http.origins import Origin

# Routers forget a quiet connection without telling either end. A request written to one would
# have an unknown outcome, which costs far more than a new handshake.
MAX_IDLE_SECONDS = 30


class Pool:
    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def take(self, origin: Origin) -> Connection:
        """An idle connection that is still good, or else one that has yet to be dialed."""
        while True:
            with self._lock:
                if origin not in self._idle:
                    break
                connection = self._pop(origin, -1)
            fresh = time.monotonic() - connection.idle_since < MAX_IDLE_SECONDS
            if fresh and connection.is_quiet:
                return connection
            connection.close()
        return Connection(origin)

    def keep(self, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        # Each thread may alternate between a provider and a receiver without dialing again.
        capacity = 2 * settings.OUTBOX_CONCURRENCY
        with self._lock:
            # Inserting the origin afresh keeps the least recently used one first.
            idle = self._idle[connection.origin] = self._idle.pop(connection.origin, [])
            idle.append(connection)
            self._count += 1
            if self._count > capacity:
                self._pop(next(iter(self._idle)), 0).close()

    def clear(self) -> None:
        with self._lock:
            while self._idle:
                self._pop(next(iter(self._idle)), 0).close()

    def _pop(self, origin: Origin, index: int) -> Connection:
        connection = self._idle[origin].pop(index)
        if not self._idle[origin]:
            del self._idle[origin]
        self._count -= 1
        return connection

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[Origin, list[Connection]] = {}
        self._count = 0


pool = Pool()
