"""One merchant's work beside another's outage, against the same work with nothing wrong."""

from collections.abc import Callable, Iterator
from functools import partial

from django.db import connection

from benchmarks import backlog, bulk, checks, contest, product
from benchmarks.bench import Bench
from benchmarks.results import Finding, Ratio, Sample
from benchmarks.shops import Shop

_DELIVERIES = 200_000
_STUCK_PAYMENTS = 2000
_DESTINATIONS = 3000
_REAL = 100
# Each of them has one delivery whose next try is tomorrow.
_LATER = """
INSERT INTO outbox_entry SELECT (json_populate_record(entry, json_build_object(
    'key', key || n, 'destination', destination || n, 'due_at', now() + interval '1 day'))).*
FROM (SELECT * FROM outbox_entry WHERE action = 'MERCHANT_WEBHOOK' LIMIT 1) real,
    LATERAL (SELECT real::outbox_entry entry) typed, generate_series(1, %s) n
"""


def run(bench: Bench) -> Iterator[Finding]:
    _prepare(bench)
    troubles = {
        "beside a hung endpoint and a provider that is down": "outage",
        f"and {_DESTINATIONS:,} destinations with work for later": "crowded",
    }
    for work, trial in (("Split payments", _pay), ("Signed webhooks", _deliver)):
        sides: dict[str, contest.Side] = {
            name: partial(_in_copy, bench, template, trial)
            for name, template in {"Paykeel, nothing wrong": "paykeel", **troubles}.items()
        }
        calm, *troubled = contest.hold(bench, sides)
        for score in troubled:
            yield Ratio(f"{work}, {score.side}", score, calm, must=0.8)


def _prepare(bench: Bench) -> None:
    bench.new_database("outage")
    ailing = Shop.open(bench, provider_path="/down", hook_path="/hang")
    ailing.queue_webhooks(_REAL)
    tables = dict.fromkeys(("outbox_entry", "events_event"), "true")
    bulk.multiply(bench, tables, copies=bench.size(_DELIVERIES) // _REAL - 1, renamed="evt")
    ailing.queue_payments(bench.size(_STUCK_PAYMENTS))
    bench.new_database("crowded", template="outage")
    with connection.cursor() as cursor:
        cursor.execute(_LATER, [_DESTINATIONS])
        cursor.execute("ANALYZE")


def _in_copy(bench: Bench, template: str, trial: Callable[[Bench, Shop], Sample]) -> Sample:
    bench.new_database(template=template)
    return trial(bench, Shop.open(bench))


def _pay(bench: Bench, shop: Shop) -> Sample:
    shop.queue_payments(payments := bench.size(2000))
    return _drain(bench, shop, payments, checks.paid)


def _deliver(bench: Bench, shop: Shop) -> Sample:
    shop.queue_webhooks(webhooks := bench.size(8000))
    return _drain(bench, shop, webhooks, checks.delivered)


def _drain(bench: Bench, shop: Shop, pieces: int, check: Callable[..., None]) -> Sample:
    bench.stub.reset()
    # Stopping waits for the calls that hang. The default would add 15 s to each trial.
    with product.workers(bench, WEBHOOK_TIMEOUT_SECONDS="5"):
        sample, books = backlog.drain(bench, pieces, secret=shop.secret)
    check(books, pieces)
    return sample
