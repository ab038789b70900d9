"""Runs one of Paykeel's commands to its end."""

import os
import subprocess
import tempfile
import time
from typing import NamedTuple

from benchmarks import machine, product
from benchmarks.checks import NotDone
from config import install

_PATIENCE_SECONDS = 1800


class Run(NamedTuple):
    seconds: float
    megabytes: float
    last_line: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


def run(command: str, *arguments: str, **settings: str) -> Run:
    began, megabytes = time.monotonic(), 0.0
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(
            [*product.PAYKEEL, command, *arguments],
            cwd=install.ROOT,
            env=os.environ | settings,
            stdout=output,
            stderr=output,
        ) as process:
            try:
                while _is_running(process) and time.monotonic() < began + _PATIENCE_SECONDS:
                    megabytes = max(megabytes, machine.peak_megabytes(command))
            finally:
                process.kill()
        seconds = time.monotonic() - began
        output.seek(0)
        said = output.read().strip()
    if process.returncode:
        raise NotDone(f"{command} ended with {process.returncode}:\n{said[-2000:]}")
    return Run(seconds, megabytes, said.rpartition("\n")[2])


def _is_running(process: "subprocess.Popen[bytes]") -> bool:
    try:
        process.wait(0.25)
    except subprocess.TimeoutExpired:
        return True
    return False
