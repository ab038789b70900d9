"""One deadline for all the calls that a thread makes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Current(threading.local):
    at: float | None = None


_current = _Current()


@contextmanager
def deadline(monotonic_at: float) -> Iterator[None]:
    """End every call made inside this block by `monotonic_at`. An outer, sooner deadline stays."""
    outer = _current.at
    _current.at = monotonic_at if outer is None else min(monotonic_at, outer)
    try:
        yield
    finally:
        _current.at = outer


def time_left(default: float) -> float:
    """Seconds until this thread's deadline, or `default` if it has none."""
    return default if _current.at is None else _current.at - time.monotonic()


def seconds_until(monotonic_at: float) -> float:
    """A timeout for the next wait. Never zero, which a socket takes to mean "do not wait"."""
    seconds = monotonic_at - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds
