"""Finished outbox entries with their tries, which are also the webhooks' delivery log."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from ops import batches
from outbox.db import rows, units
from outbox.models import UNFINISHED, Entry
from payments.providers import work
from payments.sessions.models import Session
from payments.sessions.models.sessions import OPEN


def purge(before: datetime, size: int) -> Iterator[int]:
    """Reads only the entries that are old enough, however many newer ones there are."""
    old = Entry.objects.filter(created_at__lt=before).only("created_at")
    for destination in batches.destinations():
        for batch in batches.oldest_first(old.filter(destination=destination), size):
            yield _delete(_done_with(before).filter(key__in=[entry.key for entry in batch]))


def _delete(done: QuerySet[Entry]) -> int:
    with units.begin("purge"):
        doomed = list(done.select_for_update(skip_locked=True).values_list("key", flat=True))
        rows.execute(
            rows.Statement("DELETE FROM outbox_try WHERE entry_id = ANY(%s)", [doomed]),
            rows.Statement("DELETE FROM outbox_entry WHERE key = ANY(%s)", [doomed]),
        )
    return len(doomed)


def _done_with(before: datetime) -> QuerySet[Entry]:
    """A finished entry with a due time is a refund or a payout that may yet be taken back.

    A payment that has not come to rest keeps all of its calls, for support and for `reconcile`.
    """
    unfinished = Q(state__in=UNFINISHED)
    moving = Entry.objects.filter(unfinished, subject=OuterRef("subject"), action__in=work.TYPES)
    still_open = Session.objects.filter(id=OuterRef("subject"), status__in=OPEN)
    finished = Entry.objects.filter(~unfinished, due_at=None, ended_at__lt=before)
    return finished.filter(~Exists(moving), ~Exists(still_open))
