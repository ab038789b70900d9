"""The headline work after a million finished sessions, against the same on an empty database."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import bulk, contest, product, writes
from benchmarks.bench import Bench
from benchmarks.results import Finding, Ratio, Sample
from benchmarks.scenarios import payments, sessions, transfers, webhooks
from benchmarks.shops import Shop
from intents.models import FeeRule


def run(bench: Bench) -> Iterator[Finding]:
    bulk.million(bench)
    pay = partial(product.pay, bench, bench.size(payments.PAYMENTS))
    trials: dict[str, Callable[..., Sample]] = {
        "Split payments, calls of 0 ms": pay,
        "Split payments, calls of 100 ms": partial(pay, delay=0.1, settings=payments.SLOW_CALLS),
        "Signed webhooks": partial(product.deliver, bench, bench.size(webhooks.WEBHOOKS)),
        "Wallet transfers": partial(writes.transfers, bench, bench.size(transfers.REQUESTS)),
        "Sessions created": partial(writes.sessions, bench, bench.size(sessions.REQUESTS)),
    }
    for work, trial in trials.items():
        sides: dict[str, contest.Side] = {
            work: partial(trial, opener=_aged_shop),
            "Paykeel, empty": trial,
        }
        aged, empty = contest.hold(bench, sides)
        yield Ratio(f"{work}, after a million sessions", aged, empty, must=0.8)


def _aged_shop(bench: Bench) -> Shop:
    """With its past, but without the fee rules and the work that an earlier trial left."""
    shop = bulk.million(bench)
    FeeRule.objects.all().delete()
    bench.stub.reset()
    if product.has_work():
        with product.workers(bench):
            bench.wait_for(lambda: not product.has_work(), "the work left over", every=0.5)
    return shop
