"""Balances as they were. Once read, a past balance never changes: see `payments.base.cutoffs`."""

from datetime import datetime, timedelta

from django.utils import timezone

from outbox.db import rows
from payments.base import cutoffs
from payments.ledger.models import Account, Cutoff
from payments.ledger.models.transfers import CUTOFF_LOCK

# The resolution of a timestamp: what happened up to a moment is what happened before the next.
TICK = timedelta(microseconds=1)

# A subquery, for a `merchant` and its cutoff. Told that the merchant is equal, PostgreSQL may read
# all merchants' rows in order of time, and so the whole table for each merchant that has none.
OLDEST_UNSUMMED = """
SELECT created_at FROM {table}
WHERE (merchant_id, created_at) >= (merchant.id, coalesce(summed_until, '-infinity'))
  AND merchant_id <= merchant.id
ORDER BY merchant_id, created_at LIMIT 1
"""

_BALANCE = """
WITH last AS (
    SELECT at, balance FROM ledger_checkpoint
    WHERE account_id = %s AND at <= %s ORDER BY at DESC LIMIT 1)
SELECT (coalesce((SELECT balance FROM last), 0) + coalesce(sum(amount), 0))::bigint
FROM ledger_entry
WHERE account_id = %s AND created_at >= coalesce((SELECT at FROM last), '-infinity')
  AND created_at < %s
"""


def balance_before(account: Account, moment: datetime) -> int:
    """The sum of the entries before a moment. Call it outside any transaction."""
    make_final(account.merchant_id, moment)
    return sum_before(account.id, moment)


def sum_before(account_id: str, moment: datetime) -> int:
    """As far as is known now. It reads one checkpoint, and the few entries after it."""
    ((balance,),) = rows.execute(rows.Statement(_BALANCE, [account_id, moment] * 2))
    return int(balance)


def make_final(
    merchant_id: str, moment: datetime, *, wait: timedelta = cutoffs.LOCK_TIMEOUT
) -> None:
    """Sees to it that no entry is ever added before this moment, unless it is still to come."""
    cutoff = rows.first(Cutoff, merchant_id=merchant_id) or Cutoff(merchant_id=merchant_id)
    if cutoff.final_until < moment <= timezone.now():
        cutoffs.move(cutoff, CUTOFF_LOCK, wait, moment)
