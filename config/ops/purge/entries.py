"""Finished outbox entries with their tries, which are also the webhooks' delivery log."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from outbox import rows, units
from outbox.models import UNFINISHED, Entry
from payments.providers import work
from payments.sessions.models import Session
from payments.sessions.models.sessions import OPEN


def purge(before: datetime, size: int) -> Iterator[int]:
    """Walks the table once, by key, so that no statement reads more than a batch."""
    last, keys = "", Entry.objects.order_by("key").values_list("key", flat=True)
    while window := list(keys.filter(key__gt=last, created_at__lt=before)[:size]):
        last = window[-1]
        with units.begin("purge"):
            done = _done_with(before).filter(key__in=window)
            locked = done.select_for_update(skip_locked=True).values_list("key", flat=True)
            doomed = list(locked)
            rows.execute(
                rows.Statement("DELETE FROM outbox_try WHERE entry_id = ANY(%s)", [doomed]),
                rows.Statement("DELETE FROM outbox_entry WHERE key = ANY(%s)", [doomed]),
            )
        yield len(doomed)


def _done_with(before: datetime) -> QuerySet[Entry]:
    """A finished entry with a due time is a refund or a payout that may yet be taken back.

    A payment that has not come to rest keeps all of its calls, for support and for `reconcile`.
    """
    unfinished = Q(state__in=UNFINISHED)
    moving = Entry.objects.filter(unfinished, subject=OuterRef("subject"), action__in=work.TYPES)
    still_open = Session.objects.filter(id=OuterRef("subject"), status__in=OPEN)
    finished = Entry.objects.filter(~unfinished, due_at=None, ended_at__lt=before)
    return finished.filter(~Exists(moving), ~Exists(still_open))
