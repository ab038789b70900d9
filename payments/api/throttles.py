"""Rate limits. The whole API's is counted in memory, and the narrow ones across processes."""

import math
import threading
import time
from datetime import timedelta

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from outbox.db import rows
from payments.api.models import Allowance
from payments.base.errors import Code, Refusal

# A window that ends too far ahead was opened before the clock was set back, and is over too.
_SPEND = """
INSERT INTO payments_api_allowance AS old (name, spent, resets_at) VALUES (%s, 1, %s)
ON CONFLICT (name) DO UPDATE SET (spent, resets_at) = (
    SELECT CASE WHEN is_open THEN old.spent + 1 ELSE 1 END,
           CASE WHEN is_open THEN old.resets_at ELSE excluded.resets_at END
    FROM (SELECT old.resets_at > %s AND old.resets_at <= %s) AS the_window (is_open)
)
RETURNING spent, resets_at
"""

# For each merchant, a token bucket: the requests that it had left, and when.
_buckets: dict[str, tuple[float, float]] = {}
_lock = threading.Lock()


def count_request(merchant_id: str) -> None:
    """Refuses a request past API_RATE_LIMIT. A second's worth may come at once."""
    if not (rate := settings.API_RATE_LIMIT):
        return
    with _lock:
        now = time.monotonic()
        left, counted_at = _buckets.get(merchant_id, (rate, now))
        left = min(rate, left + max(0, now - counted_at) * rate)
        if left < 1:
            raise Refusal(Code.RATE_LIMITED, f"The limit is {rate} requests a second.")
        _buckets[merchant_id] = left - 1, now


def give_back(name: str) -> None:
    """Uncounts a use that came to nothing."""
    Allowance.objects.filter(name=name, spent__gt=0).update(spent=F("spent") - 1)


def spend(name: str, *, limit: int, per: timedelta) -> None:
    """Counts one use, or refuses it. Call it outside a unit, so that no rollback uncounts it."""
    now = timezone.now()
    ((spent, resets_at),) = rows.execute(
        rows.Statement(_SPEND, [name, now + per, now, now + 2 * per])
    )
    if spent > limit:
        wait = math.ceil(min(resets_at - now, per).total_seconds())
        detail = f"The limit is {limit} in {per.total_seconds():.0f} seconds."
        raise Refusal(Code.RATE_LIMITED, detail, retry_after=wait)
