"""What a call ends in."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz


class NoReply(Exception):
    """No whole reply came. The message is safe to log: it quotes neither request nor reply.

    `sent` is false only when it is certain that no byte of the request left this machine.
    """

    def __init__(self, message: str, *, sent: bool) -> None:
        super().__init__(message)
        self.sent = sent


class Abort(Exception):
    """A reason of our own to end a call, in words that are safe to show."""


@dataclass(frozen=True, slots=True, repr=False)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def __repr__(self) -> str:
        return f"<Reply {self.status}, {len(self.body)} bytes>"

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def retry_after(self) -> float | None:
        """The wait that the server asked for, as seconds from now, in whichever form it came."""
        value = self.headers.get("Retry-After", "").strip()
        try:
            if value.isdecimal():
                return float(int(value))
            date = parsedate_tz(value)
            return max(0.0, mktime_tz(date) - time.time()) if date else None
        except (ValueError, OverflowError):
            return None
