"""Sums entries ahead of time, so that a past balance costs the same however long the statement is.

The sweeper goes through each merchant's entries in order of time, and only through those that are
final. Without it, past balances are still right, and only slower.
"""

from collections import Counter
from datetime import datetime, timedelta

from django.utils import timezone

from outbox.db import outages, rows, units
from payments.ledger import past
from payments.ledger.models import Cutoff, LedgerEntry

# Summing this many entries takes a small part of a request's time.
ENTRIES_PER_CHECKPOINT = 200
# The sweeper stays this far behind, so that it does not change the date of an entry on its way.
_DELAY = timedelta(seconds=5)
# The merchant's new entries queue behind this wait, and the next sweep can try again.
_LOCK_TIMEOUT = timedelta(milliseconds=50)
# A pass holds the cutoff's lock, which readers wait for. This many entries take about 0.1 s.
_ENTRIES_PER_PASS = 5000
_MERCHANTS_PER_SWEEP = 10

_BEHIND = f"""
SELECT merchant.id FROM merchants_merchant merchant
LEFT JOIN ledger_cutoff cutoff ON cutoff.merchant_id = merchant.id,
LATERAL ({past.OLDEST_UNSUMMED.format(table="ledger_entry")}) oldest
WHERE oldest.created_at < %s ORDER BY oldest.created_at LIMIT %s
"""

# `due` passes over the accounts with too few entries since their last checkpoint, from the index
# alone. Entries with the same time stay together, since a checkpoint cannot come between them.
_ADD_CHECKPOINTS = """
WITH size AS (SELECT %s::int AS entries, %s::timestamptz AS until),
due AS MATERIALIZED (
    SELECT active.*, coalesce(at, '-infinity') AS since, coalesce(balance, 0) AS balance
    FROM size, (
        SELECT DISTINCT merchant_id, account_id FROM ledger_entry
        WHERE merchant_id = %s AND created_at >= %s AND created_at < %s) active
    LEFT JOIN LATERAL (
        SELECT at, balance FROM ledger_checkpoint
        WHERE account_id = active.account_id ORDER BY at DESC LIMIT 1) last ON true
    WHERE (
        SELECT true FROM ledger_entry
        WHERE account_id = active.account_id
          AND created_at >= coalesce(at, '-infinity') AND created_at < until
        ORDER BY created_at OFFSET entries - 1 LIMIT 1))
INSERT INTO ledger_checkpoint (merchant_id, account_id, at, balance)
SELECT merchant_id, account_id, created_at + interval '1 microsecond', balance + total
FROM size, due, LATERAL (
    SELECT created_at, count(*) AS tied,
           sum(sum(amount)) OVER so_far AS total, sum(count(*)) OVER so_far AS number
    FROM ledger_entry
    WHERE account_id = due.account_id AND created_at >= since AND created_at < until
    GROUP BY created_at WINDOW so_far AS (ORDER BY created_at)) running
WHERE div(number, entries) > div(number - tied, entries)
"""


def sweep(batch_size: int) -> Counter[str]:
    """One pass for each of the merchants who are furthest behind. Reports only a backlog."""
    until = timezone.now() - _DELAY
    due = rows.Statement(_BEHIND, [until - _DELAY, _MERCHANTS_PER_SWEEP])
    caught_up = []
    for (merchant_id,) in rows.execute(due):
        with outages.skip_if_locked():
            caught_up.append(_sum_next(merchant_id, until))
    has_more = not all(caught_up) or len(caught_up) == _MERCHANTS_PER_SWEEP
    return Counter({"ledgers summed": len(caught_up)} if has_more else {})


def _sum_next(merchant_id: str, until: datetime) -> bool:
    """Returns whether that reached `until`."""
    past.make_final(merchant_id, until, wait=_LOCK_TIMEOUT)
    with units.begin("sweeper") as unit:
        for cutoff in unit.lock(Cutoff, merchant_id=merchant_id, skip_locked=True):
            since = cutoff.summed_until
            entries = LedgerEntry.objects.filter(merchant_id=merchant_id, created_at__gte=since)
            times = entries.order_by("created_at").values_list("created_at", flat=True)
            with unit.in_index_order():
                last = list(times[_ENTRIES_PER_PASS - 1 : _ENTRIES_PER_PASS])
            end = min([until, cutoff.final_until, *(time + past.TICK for time in last)])
            if end > since:
                span = [merchant_id, since, end]
                rows.execute(
                    rows.Statement("SET LOCAL jit = off"),  # Compiling takes longer than running.
                    rows.Statement(_ADD_CHECKPOINTS, [ENTRIES_PER_CHECKPOINT, end, *span]),
                )
                cutoff.summed_until = end
                return end == until
    return True
