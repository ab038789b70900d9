"""Reads a list newest first, from a row onwards. No page counts rows or skips over them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.core import signing
from django.db import connection
from django.db.models import Q, QuerySet

_SALT = "backoffice.cursor"


def page(rows: QuerySet[Any], by: str, cursor: str, size: int) -> tuple[list[Any], str]:
    """The rows that follow a cursor, and the cursor for the rest. `by` is a time, or `pk`."""
    rows = rows.order_by(*dict.fromkeys([f"-{by}", "-pk"]))
    if cursor:
        at, pk = signing.Signer(salt=_SALT + rows.model._meta.label).unsign_object(cursor)
        if by == "pk":
            rows = rows.filter(pk__lt=pk)
        else:
            # The first condition is the one that an index can start from.
            rows = rows.filter(Q(**{f"{by}__lte": at}), Q(**{f"{by}__lt": at}) | Q(pk__lt=pk))
    found = list(rows[: size + 1])
    if len(found) <= size:
        return found, ""
    last = found[size - 1]
    at = getattr(last, by)
    position = [at.isoformat() if isinstance(at, datetime) else at, last.pk]
    return found[:size], signing.Signer(salt=_SALT + rows.model._meta.label).sign_object(position)


def batches(rows: QuerySet[Any], by: str, size: int) -> Iterator[list[Any]]:
    """Every row, by short queries: a server-side cursor would not survive PgBouncer."""
    cursor = ""
    while True:
        found, cursor = page(rows, by, cursor, size)
        yield found
        if not cursor:
            return


def release() -> None:
    """Gives the connection back to the pool, before waiting for a slow download."""
    if not connection.in_atomic_block:
        connection.close()
