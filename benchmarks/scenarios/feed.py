"""A backlog of payments while the card provider's feed of changes is read every second."""

from collections.abc import Iterator
from functools import partial

from benchmarks import backlog, checks, contest, product
from benchmarks.bench import Bench
from benchmarks.results import Finding, Ratio, Sample
from benchmarks.scenarios.payments import PAYMENTS
from benchmarks.shops import Shop
from outbox.db import units
from payments.providers import accounts
from payments.providers.models import Provider

_OFTEN = {"PROVIDER_SYNC_SECONDS": "1", "SWEEP_INTERVAL_SECONDS": "1"}


def run(bench: Bench) -> Iterator[Finding]:
    sides: dict[str, contest.Side] = {
        "Paykeel": partial(_pay, bench, ["movements"]),
        "Paykeel, no feed": partial(_pay, bench, []),
    }
    followed, unfollowed = contest.hold(bench, sides)
    yield Ratio("Split payments, following the provider's feed", followed, unfollowed, must=0.95)


def _pay(bench: Bench, features: list[str]) -> Sample:
    shop, payments = Shop.afresh(bench), bench.size(PAYMENTS)
    cards = Provider.objects.get(name="cards")
    with units.begin("benchmark") as unit:
        accounts.change_settings(unit, cards.id, {"features": features})
    shop.queue_payments(payments)
    bench.stub.reset()
    with bench.start([*product.PAYKEEL, "sweep_expired"], **_OFTEN), product.workers(bench):
        sample, books = backlog.drain(bench, payments, secret=shop.secret)
    checks.paid(books, payments)
    followed = "providers_changefeed WHERE cursor <> ''"
    checks.stored({followed: len(features), "outbox_entry WHERE action = 'READ_MOVEMENTS'": 0})
    return sample
