"""A hundred thousand sessions that expire at once, each with a gift card to give back."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks import bulk, checks, load, product, work
from benchmarks.bench import Bench
from benchmarks.results import Figure, Finding
from benchmarks.shops import Shop
from benchmarks.wide import programs, trade

_REAL = 10
_MAX_GROWTH = 1.2


def run(bench: Bench) -> Iterator[Finding]:
    few, many = bench.size(1000), bench.size(100_000)
    _abandon(bench, few)
    small = programs.run("sweep_expired", "--once")

    shop, seconds = _abandon(bench, many), list[float]()
    with product.server(bench) as port, ThreadPoolExecutor(1) as thread:
        sweeping = thread.submit(programs.run, "sweep_expired", "--once")
        while not sweeping.done():
            create = shop.request("/v1/sessions", work.payment(len(seconds)))
            seconds += load.send(port, [create, shop.request("/v1/sessions")], clients=1)
            time.sleep(0.05)
    large = sweeping.result()
    expired = "payment_sessions_session WHERE status = 'EXPIRED'"
    checks.stored({expired: many, "outbox_entry WHERE action = 'CANCEL_GIFT'": many})
    flat = large.megabytes < small.megabytes * _MAX_GROWTH
    yield Figure(f"Expiring {many:,} sessions", f"{large} ({few:,}: {small})", "flat memory", flat)
    yield Figure.of_latency("Creating and listing sessions meanwhile", seconds, under_ms=100)


def _abandon(bench: Bench, sessions: int) -> Shop:
    shop = Shop.afresh(bench)
    gift = work.payment(0)["legs"][:1]
    body = work.payment(0) | {"legs": gift, "submit": False, "expires_in": 5}
    with product.server(bench) as port:
        load.send(port, [shop.request("/v1/sessions", body) for _ in range(_REAL)])
    trade.work()
    time.sleep(body["expires_in"])
    bulk.multiply(bench, dict.fromkeys(bulk.SESSION_TABLES, "true"), copies=sessions // _REAL - 1)
    return shop
