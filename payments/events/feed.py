"""A merchant's events in one order, which a reader can follow without missing any.

Paging by id would skip an event that commits after a later one was read. So events get their
position only once they have committed, one reader at a time. An object's events are written under
its lock, which keeps them in order.
"""

from outbox.db import units
from outbox.db.units import Unit
from payments.api.paging import BAD_CURSOR
from payments.base.errors import Code, Refusal, invalid
from payments.events.models import Event, Feed


def read(merchant_id: str, *, after: int | None, limit: int) -> tuple[list[Event], int]:
    """The events that follow a position (or the oldest kept), and the position to go on from."""
    with units.begin("feed") as unit:
        feed = place(unit, merchant_id, limit=limit)
        start = feed.purged_through if after is None else after
        if start > feed.last_position:
            raise invalid("cursor", BAD_CURSOR)
        if start < feed.purged_through:
            detail = "Events after this cursor have been purged. Start again without a cursor."
            raise Refusal(Code.EXPIRED, detail, field="cursor")
        placed = Event.objects.filter(merchant_id=merchant_id, position__gt=start)
        with unit.along_index():
            events = list(placed.order_by("position")[:limit])
    return events, start + len(events)


def place(unit: Unit, merchant_id: str, *, limit: int) -> Feed:
    """Locks the feed, and gives the next positions to the oldest events that have none."""
    Feed.objects.bulk_create([Feed(merchant_id=merchant_id)], ignore_conflicts=True)
    feed = unit.lock_one(Feed, merchant_id)
    # Given an equality, PostgreSQL may take the order from the primary key, and read every event.
    unplaced = Event.objects.filter(
        merchant_id__gte=merchant_id, merchant_id__lte=merchant_id, position=None
    )
    with unit.along_index():
        oldest = list(unplaced.order_by("merchant_id", "sequence")[:limit])
    for event in oldest:
        feed.last_position += 1
        unit.track(event).position = feed.last_position
    unit.write()
    return feed
