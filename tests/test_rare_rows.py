"""Rare rows are found through an index of their own, and not by reading past the common ones."""

import pytest
from django.db import connection, transaction

from config.backoffice import queue
from outbox.models import Cause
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


def plan(rows, *statements):
    with transaction.atomic(), connection.cursor() as cursor:
        for sql in statements:
            cursor.execute(sql)
        found = rows[:50].explain()
        transaction.set_rollback(True)
    return found


@pytest.mark.parametrize(
    ("status", "index"),
    [("PENDING", "entry_due"), ("FAILED", "entry_undelivered"), ("SKIPPED", "entry_undelivered")],
)
def test_deliveries_that_did_not_succeed(status, index):
    log = deliveries.log(Endpoint(id="busy"), status).order_by("-created_at")
    assert index in plan(log, _DELIVERED, "ANALYZE outbox_entry")


def test_dead_letters_are_read_in_their_order():
    found = plan(queue.ranked(Cause.EXHAUSTED), "SET LOCAL enable_sort = off")
    assert "entry_ranked" in found
    assert "Sort" not in found
