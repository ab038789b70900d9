"""`./run simulate`: plays many episodes, each process on a throwaway database of its own."""

import argparse
import math
import multiprocessing
import os
import secrets
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from cryptography.fernet import Fernet

from demo.postgres.server import Postgres
from ops.errors import CannotRun
from tests.simulation import process, report
from tests.simulation.world import PAYMENTS


def main():
    options = _parser().parse_args()
    seeds = range(options.seed, options.seed + math.ceil(options.payments / PAYMENTS))
    print(f"Playing {len(seeds) * PAYMENTS:,} payments: seeds {seeds[0]} to {seeds[-1]}.")
    started, counts, failed = time.monotonic(), Counter(), 0
    for done, outcome in enumerate(_play(seeds, options), start=1):
        counts += outcome.counts
        failed += bool(outcome.breaches)
        report.episode(outcome)
        report.progress(done, len(seeds), failed, time.monotonic() - started)
    report.totals(counts, len(seeds), failed, time.monotonic() - started)
    return bool(failed)


def _play(seeds, options):
    processes = min(options.processes, len(seeds))
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory(prefix="paykeel-simulation-") as home,
        Postgres(Path(home), durable=False, synchronous_commit="off", autovacuum="off") as server,
    ):
        databases = context.SimpleQueue()
        for number in range(processes):
            server.create_database(f"simulation_{number}")
            databases.put(server.url(f"simulation_{number}"))
        settings = {
            "DJANGO_SETTINGS_MODULE": "config.settings",
            "SECRET_KEY": secrets.token_urlsafe(50),
            "ENCRYPTION_KEYS": Fernet.generate_key().decode(),
            "PUBLIC_URL": "http://localhost",
        }
        pool = ProcessPoolExecutor(processes, context, process.prepare, (settings, databases))
        play = partial(process.play, harsh=options.harsh, with_journal=options.journal)
        try:
            yield from pool.map(play, seeds)
        finally:
            pool.shutdown(cancel_futures=True)


def _parser():
    parser = argparse.ArgumentParser(
        prog="./run simulate",
        description="Plays payments under seeded faults, and audits them by the providers' books.",
    )
    add = parser.add_argument
    add("--payments", type=_count, default=2000, help=f"rounded up to episodes of {PAYMENTS}")
    add("--seed", type=int, default=secrets.randbelow(10**9), help="of the first episode")
    add("--processes", type=_count, default=min(os.cpu_count() or 1, 8))
    add("--harsh", action="store_true", help="more faults, in a mix that each seed chooses")
    add("--journal", action="store_true", help="print every request, call and fault")
    return parser


def _count(text):
    digits = text.strip().replace(",", "").replace("_", "")
    if not digits.isdecimal() or not int(digits):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(digits)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except CannotRun as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
