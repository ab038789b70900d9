"""Ends the sessions that shoppers have walked away from."""

from collections import Counter

from outbox import units
from payments.sessions import loading, progress
from payments.sessions.models import Leg, Session
from payments.sessions.models.sessions import STOPPABLE

_QUEUED = {Leg.Status.CANCELING: "cancels queued", Leg.Status.RELEASING: "releases queued"}


def sweep(batch_size: int) -> Counter[str]:
    """Expires one batch. A session that someone has locked is left to them, or to the next pass."""
    counts: Counter[str] = Counter()
    with units.begin("sweeper") as unit:
        overdue = Session.objects.filter(STOPPABLE, expires_at__lte=unit.now).order_by("expires_at")
        batch = overdue.select_for_update(no_key=True, skip_locked=True)[:batch_size]
        for session in loading.track(unit, batch):
            legs = session.live_legs
            progress.advance(unit, session)
            counts["sessions expired"] += 1
            counts.update(_QUEUED[leg.status] for leg in legs if leg.status in _QUEUED)
    return counts
