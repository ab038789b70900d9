"""Reads a list from a row onwards. No page counts rows or skips over them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.core import signing
from django.db.models import Q, QuerySet

_SALT = "backoffice.cursor"


def page(rows: QuerySet[Any], order: str, cursor: str, size: int) -> tuple[list[Any], str]:
    """The rows that follow a cursor, and the cursor for the rest.

    `order` is a time or `pk`, with a `-` for the latest first.
    """
    by = order.removeprefix("-")
    tiebreak, after = ("pk", "gt") if by == order else ("-pk", "lt")
    rows = rows.order_by(*dict.fromkeys([order, tiebreak]))
    signer = signing.Signer(salt=f"{_SALT}:{rows.model._meta.label}:{order}")
    if cursor:
        at, pk = signer.unsign_object(cursor)
        beyond = Q((f"{by}__{after}", at)) | Q((f"pk__{after}", pk))
        # The first condition is the one that an index can start from.
        rows = rows.filter(Q((f"{by}__{after}e", at)), beyond)
    found = list(rows[: size + 1])
    if len(found) <= size:
        return found, ""
    last = found[size - 1]
    at = getattr(last, by)
    position = [at.isoformat() if isinstance(at, datetime) else at, last.pk]
    return found[:size], signer.sign_object(position)


def batches(rows: QuerySet[Any], order: str, size: int) -> Iterator[list[Any]]:
    """Every row, by short queries: a server-side cursor would not survive PgBouncer."""
    cursor = ""
    while True:
        found, cursor = page(rows, order, cursor, size)
        yield found
        if not cursor:
            return
