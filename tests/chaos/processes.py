"""Paykeel's commands as processes that can be killed and frozen, each in a group of its own."""

import os
import signal
import time
from contextlib import suppress

from demo.postgres.guard import Guarded
from ops.errors import CannotRun
from tests.support.commands import MANAGE


class Group(Guarded):
    def signal(self, number):
        if self.running:  # Until it is reaped, its id cannot have passed to a stranger.
            with suppress(ProcessLookupError):
                os.killpg(self._guard.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.stop()


class Service:
    """A command, and whichever process runs it at present. `is_ready` is given its new log."""

    def __init__(self, name, arguments, home, is_ready):
        self.name, self.arguments, self.log = name, arguments, home / f"{name}.log"
        self.starts, self.frozen = 0, False
        self._is_ready, self._group = is_ready, None

    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._group = Group([*MANAGE, *self.arguments], log=log)
        self.starts += 1

    @property
    def running(self):
        return self._group.running

    @property
    def at_work(self):
        """Killing a process that is still importing its code would prove nothing."""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return self.running and not self.frozen and self._is_ready(log.read(65536))

    def kill(self):
        if self._group:
            self._group.kill()

    def freeze(self):
        self.frozen = True
        self._group.signal(signal.SIGSTOP)

    def thaw(self):
        self._group.signal(signal.SIGCONT)
        self.frozen = False


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise CannotRun(f"Gave up after {seconds} s of waiting for {what}.")
        time.sleep(0.05)
    return result
