"""What Linux says of this machine, and of the processes that the benchmark started."""

import os
import re
import socket
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_TICK = 1 / os.sysconf("SC_CLK_TCK")
_PAGE_MB = os.sysconf("SC_PAGE_SIZE") / 1e6
_PEAK = re.compile(r"VmHWM:\s*(\d+)")


class Process(NamedTuple):
    pid: int
    arguments: list[str]
    cpu_seconds: float  # With that of its children that have ended.
    megabytes: float
    peak_megabytes: float


def descendants() -> list[Process]:
    children: dict[int, list[tuple[Path, list[str]]]] = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has just ended.
            stat = (folder / "stat").read_text(errors="replace").rpartition(")")[2].split()
            children[int(stat[1])].append((folder, stat))
    found, waiting = [], children[os.getpid()]
    commands: dict[str, list[str]] = {}
    while waiting:
        folder, stat = waiting.pop()
        with suppress(OSError):
            arguments = (folder / "cmdline").read_text(errors="replace").split("\0")
            if "--multiprocessing-fork" in arguments:  # A server's process goes by its command.
                arguments = commands.get(stat[1], arguments)
            commands[folder.name] = arguments
            cpu_seconds = sum(map(int, stat[11:15])) * _TICK
            peak = _PEAK.search((folder / "status").read_text(errors="replace"))
            memory = int(stat[21]) * _PAGE_MB, int(peak[1]) * 1024 / 1e6 if peak else 0
            found.append(Process(int(folder.name), arguments, cpu_seconds, *memory))
        waiting += children[int(folder.name)]
    return found


def cpu_seconds(*, except_for: str) -> float:
    return sum(each.cpu_seconds for each in descendants() if except_for not in each.arguments)


def megabytes(argument: str) -> float:
    """The resident memory of our largest process that has `argument` on its command line."""
    return max((each.megabytes for each in descendants() if argument in each.arguments), default=0)


def peak_megabytes(argument: str) -> float:
    return max((p.peak_megabytes for p in descendants() if argument in p.arguments), default=0)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def listeners(port: int) -> int:
    """How many sockets listen on this port of 127.0.0.1."""
    return Path("/proc/net/tcp").read_text().count(f"0100007F:{port:04X} 00000000:0000 0A")


def describe() -> str:
    gigabytes = os.sysconf("SC_PHYS_PAGES") * _PAGE_MB / 1000
    return f"{len(os.sched_getaffinity(0))} {os.uname().machine} cores, {gigabytes:.0f} GB"
