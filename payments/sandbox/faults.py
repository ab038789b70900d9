"""Faults between the caller and the books: planned by a test, or drawn from a seed."""

import random
import threading
from dataclasses import dataclass, field

from payments.sandbox.records import FOLLOWS, OPENS

# These strike before the books hear of the call, so it has no effect.
BEFORE = ("error", "drop_before")
# These spoil the reply to a call that has had its effect.
AFTER = ("error_after", "garbage", "drop_after")
# These keep the call waiting, before or after its effect, and then answer it properly.
BLOCKS = ("block", "block_after")

CALLS = (*OPENS, *FOLLOWS, "look_up", "balance", "movements", "changes")
# A test that forgets to release a call should fail, not hang.
LONGEST_BLOCK_SECONDS = 60


@dataclass
class Fault:
    kind: str
    on: str | None = None
    remaining: int = 1
    arrived: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def wait(self, seconds: float = 10) -> None:
        """Wait until a call is blocked."""
        if not self.arrived.wait(seconds):
            raise TimeoutError(f"no {self.on or 'matching'} call reached the sandbox")

    def release(self) -> None:
        self.released.set()

    def block(self) -> None:
        self.arrived.set()
        self.released.wait(LONGEST_BLOCK_SECONDS)


class Faults:
    def __init__(self, *, rate: float = 0, seed: int = 0) -> None:
        self.rate = rate
        self._random = random.Random(seed)
        self._planned: list[Fault] = []
        self._lock = threading.Lock()

    def add(self, kind: str, *, on: str | None = None, times: int = 1) -> Fault:
        """Spoil the next `times` calls of any sort, or of one of `CALLS`."""
        if kind not in (kinds := BEFORE + AFTER + BLOCKS):
            raise ValueError(f"kind must be one of {', '.join(kinds)}")
        if on not in (None, *CALLS):
            raise ValueError(f"on must be one of {', '.join(CALLS)}")
        fault = Fault(kind, on, times)
        with self._lock:
            self._planned.append(fault)
        return fault

    def clear(self) -> None:
        """Behave from now on, and let every blocked call go."""
        with self._lock:
            self.rate = 0
            while self._planned:
                self._planned.pop().release()

    def draw(self, call: str) -> Fault | None:
        with self._lock:
            for fault in self._planned:
                if fault.remaining > 0 and fault.on in (None, call):
                    fault.remaining -= 1
                    return fault
            if self.rate and self._random.random() < self.rate:
                return Fault(self._random.choice(BEFORE + AFTER))
        return None
