"""Starts the plain views."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks import machine, product, work
from benchmarks.bench import Bench
from benchmarks.contest import Trial
from benchmarks.results import Sample


@contextmanager
def server(bench: Bench, *, threads: int) -> Iterator[int]:
    port = machine.free_port()
    command = [sys.executable, "-m", "granian", "--interface=wsgi", "--http=1", "--no-ws"]
    command += [f"--port={port}", f"--workers={work.PROCESSES}", f"--blocking-threads={threads}"]
    command += ["--backpressure=1024", "benchmarks.plain.wsgi:application"]
    with bench.start(command, DJANGO_SETTINGS_MODULE="benchmarks.plain.settings"):
        product.wait_for_server(bench, port)
        yield port


def settings(trial: Callable[..., Sample]) -> dict[str, Trial]:
    """`trial` on each number of threads that may suit the views."""
    return {f"{n} threads": partial(trial, server=partial(server, threads=n)) for n in (2, 8)}
