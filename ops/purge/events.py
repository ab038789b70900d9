"""Old events. The feed loses them strictly from its start, so it never has a silent gap."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile

from outbox.db import units
from outbox.models import UNFINISHED, Entry
from payments.events import feed
from payments.events.models import Event
from payments.merchants.models import Merchant


def purge(before: datetime, size: int) -> Iterator[int]:
    for merchant_id in Merchant.objects.values_list("id", flat=True):
        # From the very first, since an earlier run may have spared some for their webhooks.
        position = 0
        while old := _drop_from_feed(merchant_id, position, before, size):
            position = old[-1].position or 0
            yield _delete_unless_undelivered(old)


def _drop_from_feed(merchant_id: str, after: int, before: datetime, size: int) -> list[Event]:
    with units.begin("purge") as unit:
        # An event that nobody has read has no position yet. Deleted like that, it would vanish
        # from under a reader's cursor.
        its_feed = feed.place(unit, merchant_id, limit=size)
        following = Event.objects.filter(merchant_id=merchant_id, position__gt=after)
        with unit.along_index():
            batch = list(following.defer("payload").order_by("position")[:size])
        old = list(takewhile(lambda event: event.created_at < before, batch))
        if old:
            its_feed.purged_through = max(its_feed.purged_through, old[-1].position or 0)
    return old


def _delete_unless_undelivered(events: list[Event]) -> int:
    subjects = {event.subject for event in events}
    waiting = Entry.objects.filter(state__in=UNFINISHED, subject__in=subjects)
    needed = set(waiting.values_list("payload__event", flat=True))
    return Event.objects.filter(pk__in=[e.pk for e in events if e.id not in needed]).delete()[0]
