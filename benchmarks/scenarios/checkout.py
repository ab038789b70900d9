"""The checkout page of a session that has a gift card on it."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from benchmarks import load, product, work
from benchmarks.bench import Bench
from benchmarks.results import Figure, Finding
from benchmarks.shops import Shop
from outbox.db import units
from payments.sessions import operations as sessions


def run(bench: Bench) -> Iterator[Finding]:
    shop, terms = Shop.afresh(bench), work.payment(1)
    terms |= {"legs": terms["legs"][:1], "submit": False, "checkout": {}}
    with units.begin("benchmark") as unit:
        session = sessions.create(unit, shop.id, **terms)
    page = load.request(urlsplit(session.checkout_url or "").path)
    bench.stub.reset()
    with product.workers(bench), product.server(bench) as port:
        bench.wait_for(lambda: not product.has_work(), "the gift card's debit")
        for clients, who in ((1, "one shopper"), (load.CLIENTS, f"{load.CLIENTS} at once")):
            sample = load.measure(bench, port, [page] * bench.size(1000), clients=clients)
            yield Figure.of_latency(f"The checkout page, {who}", sample.seconds, under_ms=100)
