"""The head of a queue costs the same however long the queue is, whatever the statistics say."""

import re
from contextlib import contextmanager

import pytest
from django.db import connection

from intents import holds, invoices
from intents import operations as intents
from outbox.db import units
from payments.events import feed, history
from payments.sessions import events, expiry
from payments.sessions import operations as sessions
from tests.outbox.test_worker import enqueue, errands  # noqa: F401
from tests.support.driving import claim, drain
from tests.support.shop import card, gift
from tests.support.wallets import hold, invoice

BACKLOG, BATCH = 4000, 100

_EXPLAIN = """
LOAD 'auto_explain';
SET auto_explain.log_min_duration = 0;
SET auto_explain.log_analyze = on;
SET auto_explain.log_level = notice
"""


@contextmanager
def explained():
    plans = []

    def note(notice):
        plans.append(notice.message_primary)

    with connection.cursor() as cursor:
        cursor.execute(_EXPLAIN)
        connection.connection.add_notice_handler(note)
        try:
            yield plans
        finally:
            connection.connection.remove_notice_handler(note)
            cursor.execute("SET auto_explain.log_min_duration = -1")


@contextmanager
def reading_only_the_head():
    """Fails if a step of any query with a limit reads more than two batches."""
    with explained() as plans:
        yield
    most, plan = max(
        (int(count), plan)
        for plan in plans
        if "LIMIT" in plan
        for count in re.findall(r"(?:actual time=\S+ rows=|Removed by Filter: )(\d+)", plan)
    )
    assert most <= 2 * BATCH, plan


@pytest.fixture(autouse=True)
def statistics_of_empty_tables(transactional_db):
    with connection.cursor() as cursor:
        cursor.execute(
            "VACUUM ANALYZE outbox_entry, payment_sessions_session, intents_intent, events_event"
        )


@pytest.mark.usefixtures("errands")
@pytest.mark.parametrize("backlog", [300, BACKLOG])
def test_a_claim(backlog):
    enqueue(*map(str, range(backlog)))
    with reading_only_the_head():
        assert claim()


def test_a_worker_keeps_no_plan_that_would_scan_a_table_once_it_fills(shop):
    shop.pay(gift(), card())
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE outbox_entry, payment_sessions_session, payment_sessions_leg")
    with explained() as plans:
        drain()
    scan = r"Scan(?: using \S+)? on (outbox_entry|payment_sessions_\w+).*\n\s+(\w+)"
    kept = [plan for plan in plans if "PREPARE" in plan and ' scan" AS' not in plan]
    scans = {found for plan in kept for found in re.findall(scan, plan)}
    assert {table for table, _ in scans} >= {"outbox_entry", "payment_sessions_leg"}
    assert {next_word for _, next_word in scans} <= {"Index", "Recheck"}  # An index condition.


def test_overdue_sessions(bare_shop, clock):
    with units.begin("test") as unit:
        for _ in range(BACKLOG):
            sessions.create(unit, bare_shop.id, amount=100, currency="EUR")
    clock.shift(86400)
    with reading_only_the_head():
        assert expiry.sweep(BATCH) == {"sessions expired": BATCH}


def test_overdue_invoices(wallets, clock):
    terms = invoice(wallets.open(), 100)
    with units.begin("test") as unit:
        for _ in range(BACKLOG):
            intents.create(unit, wallets.shop.id, **terms)
    clock.shift(86400)
    with reading_only_the_head():
        assert invoices.sweep(BATCH) == {"invoices expired": BATCH}


def test_overdue_holds(wallets, clock):
    terms = hold(wallets.open(BACKLOG), wallets.open(), 1, expires_in=60)
    with units.begin("test") as unit:
        for _ in range(BACKLOG):
            intents.create(unit, wallets.shop.id, **terms)
    clock.shift(86400)
    with reading_only_the_head():
        assert holds.sweep(BATCH) == {"holds expired": BATCH}


@pytest.mark.parametrize("analyzed", [False, True])
@pytest.mark.parametrize("placed", [0, BACKLOG])
def test_a_page_of_the_feed(bare_shop, placed, analyzed):
    with units.begin("test") as unit:
        session = sessions.create(unit, bare_shop.id, amount=100, currency="EUR")
        for _ in range(BACKLOG):
            history.announce(unit, events.COMPLETED, session)
    if analyzed:
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE events_event")
    feed.read(bare_shop.id, after=None, limit=placed)
    with reading_only_the_head():
        assert feed.read(bare_shop.id, after=None, limit=BATCH)[1] == BATCH
