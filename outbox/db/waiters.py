"""Keeps a row that stays locked from using up a process's threads and connections.

One thread at a time waits in PostgreSQL for a given row, and the others queue behind it here. On a
busy row each turn takes milliseconds. A turn that takes long means that someone is sitting on the
lock, so the queue fails then, and later arrivals fail at once.
"""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from django.db import OperationalError
from psycopg.errors import LockNotAvailable

STUCK_SECONDS = 0.5

_turn_ended = threading.Condition()
_waiting_since: dict[Hashable, float] = {}


@contextmanager
def take_turn(row: Hashable) -> Iterator[None]:
    """Goes around the statement that locks `row`. It fails as a lock timeout does."""
    with _turn_ended:
        while since := _waiting_since.get(row):
            if (left := since + STUCK_SECONDS - time.monotonic()) <= 0:
                raise OperationalError("another transaction holds the row") from LockNotAvailable()
            _turn_ended.wait(left)
        _waiting_since[row] = time.monotonic()
    try:
        yield
    finally:
        with _turn_ended:
            del _waiting_since[row]
            _turn_ended.notify_all()
