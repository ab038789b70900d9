"""The sweeper's work on the book: first the backlog, and then the days' totals."""

from collections import Counter
from datetime import timedelta

from django.utils import timezone

from outbox.db import outages, rows
from payments.cashbook import backlog, cutoffs, totals
from payments.ledger import past

# It stays this far behind, so that it does not change the date of a movement on its way.
_DELAY = timedelta(seconds=5)
# A report sums this many seconds' movements in a few milliseconds, so they can wait.
_INTERVAL = timedelta(seconds=30)
# The merchant's new movements queue behind this wait, and the next sweep can try again.
_LOCK_TIMEOUT = timedelta(milliseconds=50)
_MERCHANTS_PER_SWEEP = 10

_BEHIND = f"""
SELECT merchant.id FROM merchants_merchant merchant
LEFT JOIN cashbook_cutoff cutoff ON cutoff.merchant_id = merchant.id
WHERE (SELECT min(session_id) FROM cashbook_unbookedsession
       WHERE merchant_id = merchant.id) IS NOT NULL
   OR ({past.OLDEST_UNSUMMED.format(table="cashbook_bookedmovement")}) < %s
ORDER BY random() LIMIT %s
"""


def sweep(batch_size: int) -> Counter[str]:
    """One pass for each of some merchants who are behind. Reports only a backlog."""
    done = Counter[str]()
    due = rows.execute(rows.Statement(_BEHIND, [timezone.now() - _INTERVAL, _MERCHANTS_PER_SWEEP]))
    for (merchant_id,) in due:
        with outages.skip_if_locked():
            if (booked := backlog.book_next(merchant_id)) == backlog.SESSIONS_PER_PASS:
                done["sessions booked"] += booked
                continue
            cutoffs.move(merchant_id, timezone.now() - _DELAY, wait=_LOCK_TIMEOUT)
            if not totals.sum_next(merchant_id) or len(due) == _MERCHANTS_PER_SWEEP:
                done["cashbooks summed"] += 1
    return done
