"""A side's time counts only if it did the work, by the stub's books and by its own tables."""

from collections.abc import Mapping

from django.db import connection

from benchmarks import work
from benchmarks.stub.books import Books


class NotDone(Exception):
    """A side did not do the work that it was timed on."""


def paid(books: Books, payments: int) -> None:
    """Each payment was debited, authorized and captured once, in full, and then announced."""
    calls = {"debit": work.GIFT, "authorize": work.CARD, "capture": work.CARD}
    equal("operations", books.operations, dict.fromkeys(calls, payments))
    equal("amounts", books.amounts, {call: amount * payments for call, amount in calls.items()})
    delivered(books, payments)


def delivered(books: Books, webhooks: int) -> None:
    equal("webhooks with a good signature", books.webhooks, webhooks)
    equal("requests sent twice", books.repeats, 0)


def count(rows: str) -> int:
    """`rows` is a table, with a WHERE clause if need be."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT count(*) FROM {rows}")
        return int(cursor.fetchone()[0])


def stored(expected: Mapping[str, int]) -> None:
    for rows, number in expected.items():
        equal(f"rows in {rows}", count(rows), number)


def equal(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise NotDone(f"{what}: expected {expected}, found {found}")
