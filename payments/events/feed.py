"""A merchant's events in one order, which a reader can follow without missing any.

Paging by id would skip an event that commits after a later one was read. So events get their
position only once they have committed, one reader at a time. An object's events are written under
its lock, which keeps them in order.
"""

from datetime import datetime
from itertools import accumulate, takewhile

from django.db.models import Func, IntegerField

from outbox.db import rows, units
from outbox.db.units import Unit
from payments.api import paging
from payments.base.errors import Code, Refusal, invalid
from payments.events.models import Event, Feed

_PLACE = """
UPDATE events_event SET position = %s + placed.number
FROM unnest(%s::bigint[]) WITH ORDINALITY AS placed (sequence, number)
WHERE events_event.sequence = placed.sequence
"""
_PURGED = "Events after this cursor have been purged. Start again without a cursor."
_PAYLOAD_BYTES = Func("payload", function="octet_length", output_field=IntegerField())


def read(merchant_id: str, *, after: int | None, limit: int) -> tuple[list[str], int]:
    """The JSON of the events after a position (or of the oldest kept), and where to go on from."""
    with units.begin("feed") as unit:
        feed = place(unit, merchant_id, limit=limit)
        start = feed.purged_through if after is None else after
        if start > feed.last_position:
            raise invalid("cursor", paging.BAD_CURSOR)
        if start < feed.purged_through:
            raise Refusal(Code.EXPIRED, _PURGED, field="cursor")
        placed = Event.objects.filter(merchant_id=merchant_id, position__gt=start)
        placed = placed.order_by("position")
        with unit.in_index_order():
            sizes = placed.values_list(_PAYLOAD_BYTES, flat=True)
            totals = accumulate(size + 1 for size in sizes[:limit])
            fit = sum(total <= paging.MAX_BYTES - paging.ENVELOPE_BYTES for total in totals)
    # Megabytes are read only now, so that other readers do not wait for the feed's lock.
    payloads = list(placed.filter(position__lte=start + fit).values_list("payload", flat=True))
    if len(payloads) < fit:
        raise Refusal(Code.EXPIRED, _PURGED, field="cursor")
    return payloads, start + fit


def place(unit: Unit, merchant_id: str, *, limit: int) -> Feed:
    """Locks the feed, and gives the next positions to the oldest events that have none."""
    Feed.objects.bulk_create([Feed(merchant_id=merchant_id)], ignore_conflicts=True)
    feed = unit.lock_one(Feed, merchant_id)
    # Given an equality, PostgreSQL may take the order from the primary key, and read every event.
    unplaced = Event.objects.filter(
        merchant_id__gte=merchant_id, merchant_id__lte=merchant_id, position=None
    )
    with unit.in_index_order():
        oldest = unplaced.order_by("merchant_id", "sequence").values_list("sequence", flat=True)
        sequences = list(oldest[:limit])
    if sequences:
        rows.execute(rows.Statement(_PLACE, [feed.last_position, sequences]))
        feed.last_position += len(sequences)
    return feed


def drop_oldest(merchant_id: str, after: int, before: datetime, size: int) -> list[Event]:
    """Takes the next events off the feed, as far as they are older than `before`."""
    with units.begin("purge") as unit:
        # An event that nobody has read has no position yet. Deleted like that, it would vanish
        # from under a reader's cursor.
        feed = place(unit, merchant_id, limit=size)
        following = Event.objects.filter(merchant_id=merchant_id, position__gt=after)
        with unit.in_index_order():
            batch = list(following.defer("payload").order_by("position")[:size])
        old = list(takewhile(lambda event: event.created_at < before, batch))
        if old:
            feed.purged_through = max(feed.purged_through, old[-1].position or 0)
    return old
