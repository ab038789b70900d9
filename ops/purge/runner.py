"""What is purged, and after how long."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session as Login
from django.db.models import QuerySet
from django.utils import timezone

from ops.models import Horizon
from ops.purge import entries, events
from outbox import loop
from payments.api.models import Allowance, IdempotencyKey


def purge(batch_size: int, stop: loop.Stop) -> Counter[str]:
    deleted: Counter[str] = Counter()
    for name, batches in _steps(batch_size):
        deleted[name] = 0
        for count in batches:
            deleted[name] += count
            if stop.requested:
                return deleted
    return deleted


def _steps(size: int) -> Iterator[tuple[str, Iterator[int]]]:
    now = timezone.now()
    before = _move_horizon(Horizon.ENTRIES, now - timedelta(settings.ENTRY_RETENTION_DAYS))
    yield "outbox entries", entries.purge(before, size)
    before = _move_horizon(Horizon.EVENTS, now - timedelta(settings.EVENT_RETENTION_DAYS))
    yield "events", events.purge(before, size)
    before = now - timedelta(settings.IDEMPOTENCY_RETENTION_DAYS)
    yield "idempotency keys", _delete(IdempotencyKey.objects.filter(created_at__lt=before), size)
    yield "throttle counts", _delete(Allowance.objects.filter(resets_at__lt=now), size)
    yield "staff sessions", _delete(Login.objects.filter(expire_date__lt=now), size)


def _move_horizon(name: str, to: datetime) -> datetime:
    """Comes before any deletion, so that an audit never misses a row without knowing why."""
    Horizon.objects.get_or_create(name=name, defaults={"whole_since": to})
    Horizon.objects.filter(name=name, whole_since__lt=to).update(whole_since=to)
    return to


def _delete(expired: QuerySet[Any], size: int) -> Iterator[int]:
    # The condition is tested again as each row is deleted, since one may have been renewed.
    while batch := list(expired.values_list("pk", flat=True)[:size]):
        yield expired.filter(pk__in=batch).delete()[0]
