"""Ends the sessions that shoppers have walked away from."""

from collections import Counter

import structlog
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from outbox.db import units
from outbox.db.units import Unit
from payments.sessions import loading, progress
from payments.sessions.models import Leg, Session
from payments.sessions.models.sessions import STOPPABLE

log = structlog.get_logger(__name__)

_QUEUED = {Leg.Status.CANCELING: "cancels queued", Leg.Status.RELEASING: "releases queued"}


def sweep(batch_size: int) -> Counter[str]:
    """Expires one batch. A session that someone has locked is left to them, or to the next pass."""
    overdue = Session.objects.filter(STOPPABLE, expires_at__lte=timezone.now())
    batch = overdue.order_by("expires_at")[:batch_size]
    if (counts := _attempt(batch)) is not None:
        return counts
    # A session that cannot expire stays first in line, and must not hold back the rest.
    alone = [_attempt(overdue.filter(id=session.id), object=session.id) for session in batch]
    return sum(filter(None, alone), Counter())


def _attempt(overdue: QuerySet[Session], **context: str) -> Counter[str] | None:
    """None if the transaction failed. Raises only if the database is lost."""
    try:
        with units.begin("sweeper") as unit:
            with unit.along_index():
                locked = list(overdue.select_for_update(no_key=True, skip_locked=True))
            return _expire(unit, locked)
    except Exception:
        if not connection.is_usable():
            raise
        log.exception("expiry failed", **context)
        return None


def _expire(unit: Unit, locked: list[Session]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for session in loading.track(unit, locked):
        legs = session.live_legs
        progress.advance(unit, session)
        counts["sessions expired"] += 1
        counts.update(_QUEUED[leg.status] for leg in legs if leg.status in _QUEUED)
    return counts
