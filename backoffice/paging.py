"""Reads a list from a row onwards. No page counts rows or skips over them."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from django.core import signing
from django.db.models import Q, QuerySet

from outbox.db import scope

_SALT = "backoffice.cursor"
_FEW_MERCHANTS = 16  # Each costs a query.


def page(rows: QuerySet[Any], order: str, cursor: str, size: int) -> tuple[list[Any], str]:
    """The rows that follow a cursor, and the cursor for the rest.

    `order` is a time, a day or `pk`, with a `-` for the latest first.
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
    if by in ("created_at", "day") and hasattr(rows.model, "merchant"):
        rows = _narrowed(rows, size + 1)
    found = list(rows[: size + 1])
    if len(found) <= size:
        return found, ""
    last = found[size - 1]
    at = getattr(last, by)
    position = [at.isoformat() if isinstance(at, date) else at, last.pk]
    return found[:size], signer.sign_object(position)


def _narrowed(rows: QuerySet[Any], size: int) -> QuerySet[Any]:
    """For a viewer of a few merchants, the first rows of each, from that merchant's own index.

    Asked for them together, PostgreSQL would go through all merchants' rows in order of time.
    """
    merchant_ids = scope.merchant_ids() or ()
    if not 1 < len(merchant_ids) <= _FEW_MERCHANTS:
        return rows
    keys: list[Any] = []
    for merchant_id in merchant_ids:
        with scope.limited_to([merchant_id]):
            keys += rows.values_list("pk", flat=True)[:size]
    return rows.filter(pk__in=keys)


def batches(rows: QuerySet[Any], order: str, size: int) -> Iterator[list[Any]]:
    """Every row, by short queries: a server-side cursor would not survive PgBouncer."""
    cursor = ""
    while True:
        found, cursor = page(rows, order, cursor, size)
        yield found
        if not cursor:
            return
