"""Walks outbox entries along their index, so that no statement reads more than a batch."""

from collections.abc import Iterator

from django.db.models import QuerySet

from outbox.models import Entry


def destinations() -> Iterator[str]:
    names = Entry.objects.order_by("destination").values_list("destination", flat=True)
    name: str | None = ""
    while name := names.filter(destination__gt=name).first():
        yield name


def oldest_first(entries: QuerySet[Entry], size: int) -> Iterator[list[Entry]]:
    """`entries` are those of one destination."""
    ordered = rest = entries.order_by("created_at", "key")
    while batch := list(rest[:size]):
        yield batch
        at, key = batch[-1].created_at, batch[-1].key
        rest = ordered.filter(created_at__gte=at).exclude(created_at=at, key__lte=key)
