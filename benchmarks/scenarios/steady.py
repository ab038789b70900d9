"""Workers that never run out of payments, for ten minutes."""

import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import checks, machine, product, work
from benchmarks.bench import Bench
from benchmarks.results import Figure, Finding
from benchmarks.scenarios.batching import MAX_MEGABYTES
from benchmarks.shops import Shop

_BACKLOG = 3000
_TOP_UP = 500
_MAX_CONNECTIONS = 4
_SPELLS = 10
# The helpers of a parallel query carry its client's name, but are no connections.
_CLIENTS = "pg_stat_activity WHERE backend_type = 'client backend'"


class Spell(NamedTuple):
    rate: float
    megabytes: float
    connections: int


class Feeder:
    def __init__(self, bench: Bench, shop: Shop) -> None:
        self._bench, self._shop = bench, shop
        self.queued = 0

    def spell(self, seconds: float) -> Spell:
        stub, connections = self._bench.stub, 0
        began, calls = time.monotonic(), stub.calls()
        while time.monotonic() < began + seconds:
            if self.queued - stub.webhooks() < _BACKLOG:
                self._shop.queue_payments(_TOP_UP)
                self.queued += _TOP_UP
            else:
                time.sleep(0.1)
            for worker in range(work.PROCESSES):
                named = f"{_CLIENTS} AND application_name = 'worker{worker}'"
                connections = max(connections, checks.count(named))
        rate = (stub.calls() - calls) / 4 / (time.monotonic() - began)
        spell = Spell(rate, machine.megabytes("run_outbox"), connections)
        self._bench.say(f"  {rate:,.0f}/s, {spell.megabytes:.0f} MB, {connections} connections")
        return spell


def run(bench: Bench) -> Iterator[Finding]:
    shop, minutes = Shop.afresh(bench), bench.options.minutes
    feeder = Feeder(bench, shop)
    bench.stub.reset()
    url = os.environ["DATABASE_URL"]
    workers = [
        ["env", f"DATABASE_URL={url}?application_name=worker{n}", *product.PAYKEEL, "run_outbox"]
        for n in range(work.PROCESSES)
    ]
    with bench.start(*workers):
        feeder.spell(3)  # They start up.
        spells = [feeder.spell(minutes * 60 / _SPELLS) for _ in range(_SPELLS)]
        bench.wait_for(lambda: bench.stub.webhooks() >= feeder.queued, "the last payments")
        peak = machine.peak_megabytes("run_outbox")
    checks.paid(bench.stub.books(shop.secret), feeder.queued)

    first, last, load = spells[0], spells[-1], f"{minutes:g} minutes of full load"
    memory = f"{first.megabytes:.0f} MB at first, {last.megabytes:.0f} at last, {peak:.0f} at most"
    target = f"under {MAX_MEGABYTES} MB"
    yield Figure(f"A worker's memory, over {load}", memory, target, peak < MAX_MEGABYTES)
    most, target = max(spell.connections for spell in spells), f"at most {_MAX_CONNECTIONS}"
    yield Figure("Its database connections", str(most), target, 0 < most <= _MAX_CONNECTIONS)
    slowest = min(spell.rate for spell in spells)
    rates = f"{first.rate:,.0f}/s at first, {last.rate:,.0f} at last, {slowest:,.0f} at least"
    yield Figure("Payments meanwhile, on the cores that also create them", rates)
