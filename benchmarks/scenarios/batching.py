"""The worker, against itself when it records one answer in each transaction."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import contest, product
from benchmarks.bench import Bench
from benchmarks.results import Figure, Finding, Ratio

_UNBATCHED = (sys.executable, "-m", "benchmarks.unbatched")
MAX_MEGABYTES = 200


def run(bench: Bench) -> Iterator[Finding]:
    pay = partial(product.pay, bench)
    sides = {
        "Paykeel": partial(pay, bench.size(2000)),
        "Paykeel, one answer a transaction": partial(pay, bench.size(500), program=_UNBATCHED),
    }
    batched, unbatched = contest.hold(bench, sides)
    yield Ratio("Split payments, recorded in batches", batched, unbatched, must=3)
    peak = max(sample.megabytes for sample in batched.samples + unbatched.samples)
    work, target = "A worker's peak memory, clearing a backlog", f"under {MAX_MEGABYTES} MB"
    yield Figure(work, f"{peak:.0f} MB", target, peak < MAX_MEGABYTES)
