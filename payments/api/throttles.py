"""Rate limits that hold across processes, in fixed windows."""

import math
from datetime import timedelta

from django.utils import timezone

from outbox.db import rows
from payments.base.errors import Code, Refusal

_SPEND = """
INSERT INTO payments_api_allowance AS old (name, spent, resets_at) VALUES (%s, 1, %s)
ON CONFLICT (name) DO UPDATE SET
    spent = CASE WHEN old.resets_at <= %s THEN 1 ELSE old.spent + 1 END,
    resets_at = CASE WHEN old.resets_at <= %s THEN excluded.resets_at ELSE old.resets_at END
RETURNING spent, resets_at
"""


def spend(name: str, *, limit: int, per: timedelta) -> None:
    """Counts one use, or refuses it. Call it outside a unit, so that no rollback uncounts it."""
    now = timezone.now()
    ((spent, resets_at),) = rows.execute(rows.Statement(_SPEND, [name, now + per, now, now]))
    if spent > limit:
        wait = math.ceil((resets_at - now).total_seconds())
        detail = f"The limit is {limit} in {per.total_seconds():.0f} seconds."
        raise Refusal(Code.RATE_LIMITED, detail, retry_after=wait)
