"""What bounds a call: one deadline for all the calls that a thread makes, and a reply's size."""

import io
import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from outbox.http.origins import Origin
from outbox.http.replies import Abort

# Setting a timeout is a system call. A quick exchange skips it, and a slow one may end this late.
_SLACK_SECONDS = 0.02


@dataclass(slots=True)
class Call:
    origin: Origin
    ends_at: float  # On the monotonic clock.
    bytes_left: int
    connect_by: float = math.inf  # It ends then if nothing has been sent yet.
    sent: bool = False

    def seconds_left(self) -> float:
        """A timeout for the next wait. Never zero, which a socket takes to mean "do not wait"."""
        ends_at = self.ends_at if self.sent else min(self.ends_at, self.connect_by)
        seconds = ends_at - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def shorten_timeout(self, sock: socket.socket) -> None:
        """Goes before each wait, since a socket's own timeout starts again with every byte."""
        sock.settimeout(self.seconds_left())


class Socket(socket.socket):
    """Keeps a timeout that is nearly right, since urllib3 and we set it four times in each call."""

    def settimeout(self, seconds: float | None, /) -> None:
        present = self.gettimeout()
        if not (seconds and present and abs(present - seconds) <= _SLACK_SECONDS):
            super().settimeout(seconds)


class _Current(threading.local):
    deadline: float | None = None
    connect_seconds = math.inf
    call: Call  # `requests` has no way to hand it down to the connection.


current = _Current()


@contextmanager
def deadline(monotonic_at: float) -> Iterator[None]:
    """End every call made inside this block by `monotonic_at`. An outer, sooner deadline stays."""
    outer = current.deadline
    current.deadline = monotonic_at if outer is None else min(monotonic_at, outer)
    try:
        yield
    finally:
        current.deadline = outer


@contextmanager
def connect_timeout(seconds: float) -> Iterator[None]:
    """Give each call made inside this block that long to resolve, connect and shake hands."""
    outer, current.connect_seconds = current.connect_seconds, seconds
    try:
        yield
    finally:
        current.connect_seconds = outer


def time_left(default: float) -> float:
    """Seconds until this thread's deadline, or `default` if it has none."""
    return default if current.deadline is None else current.deadline - time.monotonic()


class BoundedReader(io.RawIOBase):
    """Reads a socket's file within the current call's time and size."""

    def __init__(self, sock: socket.socket, file: io.RawIOBase) -> None:
        self._sock, self._file, self._call = sock, file, current.call
        self.reached_end = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._call.bytes_left <= 0:
            raise Abort("the reply is too large")
        self._call.shorten_timeout(self._sock)
        count = self._file.readinto(buffer) or 0
        self._call.bytes_left -= count
        self.reached_end = not count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()
