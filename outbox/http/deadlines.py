"""One deadline for all the calls that a thread makes."""

import threading
import time


class _Current(threading.local):
    at: float | None = None


_current = _Current()


class deadline:
    """End every call made inside this block by `monotonic_at`. An outer, sooner deadline stays."""

    def __init__(self, monotonic_at: float) -> None:
        self._at = monotonic_at

    def __enter__(self) -> None:
        self._outer = _current.at
        _current.at = self._at if self._outer is None else min(self._at, self._outer)

    def __exit__(self, *exception: object) -> None:
        _current.at = self._outer


def time_left(default: float) -> float:
    """Seconds until this thread's deadline, or `default` if it has none."""
    return default if _current.at is None else _current.at - time.monotonic()


def seconds_until(monotonic_at: float) -> float:
    """A timeout for the next wait. Never zero, which a socket takes to mean "do not wait"."""
    seconds = monotonic_at - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds
