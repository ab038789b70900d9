"""The server and the loops, each in a process of its own as in production."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from demo.postgres.guard import Guarded
from ops.errors import CannotRun


class Services:
    def __init__(self, log: Path) -> None:
        self.log = log
        self._processes: dict[str, Guarded] = {}

    def start(self, command: str, *arguments: str) -> None:
        with self.log.open("ab") as log:
            self._processes[command] = Guarded(
                [sys.executable, "-c", "from config.cli import main; main()", command, *arguments],
                log=log,
                cwd=Path(__file__).parent.parent,  # Where that import finds this copy of Paykeel.
            )

    def check(self) -> None:
        for command, process in self._processes.items():
            if not process.running:
                last_line = self.log.read_text(errors="replace").splitlines()[-1:]
                raise CannotRun(" ".join([f"`{command}` stopped: see {self.log}.", *last_line]))

    def wait_for(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 60
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise CannotRun(f"The server did not start in time: see {self.log}.")
            time.sleep(0.05)

    def __enter__(self) -> Self:
        self.log.write_bytes(b"")
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes.values():
            process.ask_to_stop()
        for process in self._processes.values():
            process.stop()
