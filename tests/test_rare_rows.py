"""Rare rows are found through an index of their own, and not by reading past the common ones."""

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from backoffice import queue
from backoffice.filters import ByMerchant
from backoffice.pages import settlements
from outbox.db import units
from outbox.models import Cause
from payments.cashbook import sweeping
from payments.ledger import checkpoints
from payments.merchants import operations as merchants
from payments.settlements.models import Difference, SettlementLine
from webhooks import deliveries
from webhooks.models import Endpoint

pytestmark = pytest.mark.usefixtures("transactional_db")

_DELIVERED = """
INSERT INTO outbox_entry (key, merchant_id, action, destination, subject, reason, payload,
    created_at, state, hinted, claims, failures, outcome, reference, cause)
SELECT n, 'm', 'MERCHANT_WEBHOOK', 'busy', n, '', '{}', now(), 'DONE', false, 1, 0, 'delivered',
    '', ''
FROM generate_series(1, 2000) n
"""
_ONE_MERCHANTS_LEDGER = """
SET LOCAL session_replication_role = replica;
INSERT INTO ledger_entry
    (id, amount, currency, source, purpose, created_at, account_id, merchant_id, transfer_id)
SELECT n, 1, 'EUR', n, 'payment', now() + n * interval '1 s', 'a', repeat('m', 30), n
FROM generate_series(1, 5000) n;
ANALYZE ledger_entry
"""
_ONE_MERCHANTS_CASHBOOK = """
SET LOCAL session_replication_role = replica;
INSERT INTO cashbook_bookedmovement (id, merchant_id, session_id, leg_id, source, type, amount,
    currency, tender, provider_name, created_at, day)
SELECT n, repeat('m', 30), n, n, '1', 'payment', 1, 'EUR', 'card', '', now() + n * interval '1 s',
    now()
FROM generate_series(1, 5000) n;
ANALYZE cashbook_bookedmovement
"""


def plan(rows, *statements):
    with transaction.atomic(), connection.cursor() as cursor:
        for sql in statements:
            cursor.execute(sql)
        found = rows[:50].explain()
        transaction.set_rollback(True)
    return found


def plan_of(sql, fill):
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(fill)
        cursor.execute(f"EXPLAIN {sql}")
        found = str(cursor.fetchall())
        transaction.set_rollback(True)
    return found


@pytest.mark.parametrize(
    ("status", "index"),
    [("PENDING", "entry_due"), ("FAILED", "entry_undelivered"), ("SKIPPED", "entry_undelivered")],
)
def test_deliveries_that_did_not_succeed(status, index):
    log = deliveries.log(Endpoint(id="busy"), status).order_by("-created_at")
    assert index in plan(log, _DELIVERED, "ANALYZE outbox_entry")


def test_deliveries_to_send_again():
    found = plan(deliveries.not_arrived(Endpoint(id="busy")), _DELIVERED, "ANALYZE outbox_entry")
    assert "entry_undelivered" in found
    assert "entry_due" in found


def test_a_page_of_successes_does_not_sort_them_all():
    log = deliveries.log(Endpoint(id="busy"), "SUCCEEDED").filter(status="SUCCEEDED")
    assert "Sort" not in plan(log.order_by("-created_at"), _DELIVERED, "ANALYZE outbox_entry")


@pytest.mark.parametrize(
    ("sweep", "fill", "index"),
    [
        (checkpoints.sweep, _ONE_MERCHANTS_LEDGER, "journal_by_merchant"),
        (sweeping.sweep, _ONE_MERCHANTS_CASHBOOK, "movement_by_merchant"),
    ],
    ids=["ledger", "cashbook"],
)
def test_the_sweeper_does_not_read_one_merchants_book_for_each_of_the_others(sweep, fill, index):
    with CaptureQueriesContext(connection) as queries:
        sweep(1)
    assert index in plan_of(queries[0]["sql"], fill)


def test_suggestions_for_a_difference_are_not_sought_among_all_movements():
    line = SettlementLine(gross=1, currency="EUR", created_at=timezone.now())
    with CaptureQueriesContext(connection) as queries:
        settlements._suggestions(Difference(provider_id="prv", line=line))
    # Without the better index, any plan that can follow the order of time will.
    fill = f"DROP INDEX movement_unsettled;{_ONE_MERCHANTS_CASHBOOK};SET LOCAL enable_sort = off"
    assert "movement_by_time" not in plan_of(queries[0]["sql"], fill)


def test_the_merchant_filter_keeps_its_choice_and_shows_names_as_text():
    with units.begin("test") as unit:
        merchant = merchants.create(unit, "<b>Shop</b>")
    shown = str(ByMerchant({"merchant": merchant.id})["merchant"])
    assert f'<option value="{merchant.id}" selected>&lt;b&gt;Shop&lt;/b&gt;</option>' in shown


@pytest.mark.parametrize("currency", ["EUR", None])
def test_dead_letters_are_read_in_their_order(currency):
    group = queue.dead().filter(cause=Cause.EXHAUSTED)
    found = plan(queue.largest(group, currency), "SET LOCAL enable_sort = off")
    assert "entry_ranked" in found
    assert "Sort Key" not in found
