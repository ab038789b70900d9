"""Transfers that all pay one fee account, against transfers that each pay their own."""

from collections.abc import Iterator
from functools import partial

from benchmarks import contest, product, writes
from benchmarks.bench import Bench
from benchmarks.results import Finding, Ratio

# A fast disk hides a contended row, since its lock is held only until the commit ends.
_COMMITS = {"": "", ", commits of 2 ms": "-c commit_delay=2000 -c commit_siblings=0"}


def run(bench: Bench) -> Iterator[Finding]:
    for commits, options in _COMMITS.items():
        server = partial(product.server, PGOPTIONS=options)
        transfers = partial(writes.transfers, bench, bench.size(1500), server=server)
        sides = {
            "One fee account": transfers,
            "Paykeel, a fee account each": partial(transfers, one_fee_account=False),
        }
        shared, apart = contest.hold(bench, sides)
        yield Ratio(f"Transfers that pay one fee account{commits}", shared, apart, must=0.8)
