"""Runs every app's checks against one snapshot, so that live traffic cannot look like a breach."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from django.db import connection

from ops import discovery
from ops.recovery import detection
from outbox.db import rows
from payments.base.audit import Promise

# Parallel plans and sorts of whole tables want more memory than a request does.
_MORE_MEMORY = rows.Statement("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")


def run(say: Callable[[str], object]) -> int:
    """Says what is unfinished and what is wrong, and returns the number of breaches."""
    breaches = 0
    with rows.snapshot():
        rows.execute(_MORE_MEMORY)
        if change := detection.unnoticed_change():
            problem = f"the database may have gone back in time ({change}): run `recover`"
            say(f"BREACH  {Promise.UNKNOWN_IS_NOT_FAILED}: {problem}.")
            breaches += 1
        for sql in chain(*discovery.find("audit", "UNFINISHED")):
            for (line,) in _rows(sql):
                say(line)
        for check in chain(*discovery.find("audit", "CHECKS")):
            for name, *values in _rows(check.sql):
                say(f"BREACH  {check.promise}: {name} {check.problem.format(*values)}.")
                breaches += 1
    return breaches


def _rows(sql: str) -> Iterator[tuple[Any, ...]]:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        yield from cursor.stream(sql)
