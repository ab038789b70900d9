"""A child process that cannot outlive this one, even if this one is killed outright."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

# Runs the command until standard input closes, which the kernel sees to however the parent ends.
GUARD = """
signal=$1 temp_dir=$2; shift 2
"$@" & child=$!
{ (read -r _ <&3; kill -s "$signal" $child) & } 3<&0
reader=$!
wait $child
kill $reader 2>/dev/null; wait
[ -z "$temp_dir" ] || rm -rf "$temp_dir"
"""


class Guarded:
    """Runs `command`, stops it with `signal`, and then deletes the folder `temp_dir`."""

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        log: IO[bytes],
        signal: str = "TERM",
        temp_dir: str | Path = "",
        **options: Any,
    ) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", GUARD, "guard", signal, temp_dir, *command],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C reaches only us, and we stop our children in order.
            **options,
        )

    @property
    def running(self) -> bool:
        return self._guard.poll() is None

    def ask_to_stop(self) -> None:
        assert self._guard.stdin
        self._guard.stdin.close()

    def stop(self) -> None:
        self.ask_to_stop()
        self._guard.wait()
