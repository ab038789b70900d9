"""Walks a table along an index, so that no statement reads more than a batch."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from outbox.models import Entry


def destinations() -> Iterator[str]:
    names = Entry.objects.order_by("destination").values_list("destination", flat=True)
    name: str | None = ""
    while name := names.filter(destination__gt=name).first():
        yield name


def oldest_first(rows: QuerySet[Any], size: int) -> Iterator[list[Any]]:
    """`rows` are one destination's entries, or one merchant's payments."""
    ordered = rest = rows.order_by("created_at", "pk")
    while batch := list(rest[:size]):
        yield batch
        at, key = batch[-1].created_at, batch[-1].pk
        rest = ordered.filter(created_at__gte=at).exclude(created_at=at, pk__lte=key)
