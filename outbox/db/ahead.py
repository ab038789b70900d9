"""Lets reads that a unit is sure to need share the round trip of an earlier one.

They go with the unit's next `rows.select`. A later `select` of the very same rows is then answered
from memory, as often as it was wanted, unless the unit has written or waited since. So it suits a
merchant's settings, and never what has to be read under a lock.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from outbox.db import statements
from outbox.db.statements import Row, Statement

# After a wait for a lock, a webhook endpoint that was added meanwhile must get the unit's events.
MAX_AGE_SECONDS = 0.1


class _Reads(threading.local):
    def __init__(self) -> None:
        self.wanted: list[Statement] = []
        self.found: list[tuple[Statement, list[Row]]] = []
        self.asked_at = 0.0


_reads = _Reads()


@contextmanager
def allowed() -> Iterator[None]:
    """Nothing that was read inside outlasts it."""
    try:
        yield
    finally:
        forget()


def want(reads: Iterable[Statement]) -> None:
    _reads.wanted += reads


def forget() -> None:
    _reads.wanted, _reads.found = [], []


def execute(select: Statement) -> list[Row]:
    if _reads.found and time.monotonic() - _reads.asked_at > MAX_AGE_SECONDS:
        _reads.found = []
    for place, (read, _) in enumerate(_reads.found):
        if read == select:
            return _reads.found.pop(place)[1]
    others, _reads.wanted = [read for read in _reads.wanted if read != select], []
    if others and not _reads.found:
        _reads.asked_at = time.monotonic()
    distinct = [read for place, read in enumerate(others) if others.index(read) == place]
    own, *theirs = statements.execute_each([select, *distinct])
    _reads.found += [(read, theirs[distinct.index(read)]) for read in others]
    return own
