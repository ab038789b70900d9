"""Runs every check against one snapshot, so that live traffic cannot look like a breach."""

import pkgutil
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

from django.db import connection

from ops.audit import checks
from outbox.db import rows

# Parallel plans and sorts of whole tables want more memory than a request does.
_ROOM = rows.Statement("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")


def run(say: Callable[[str], object]) -> int:
    """Says what is unfinished and what is wrong, and returns the number of breaches."""
    breaches = 0
    with rows.snapshot():
        rows.execute(_ROOM)
        for sql in gather("UNFINISHED"):
            for (line,) in _rows(sql):
                say(line)
        for check in gather("CHECKS"):
            for name, *values in _rows(check.sql):
                say(f"BREACH  {check.promise}: {name} {check.problem.format(*values)}.")
                breaches += 1
    return breaches


def gather(name: str) -> Iterator[Any]:
    for module in pkgutil.iter_modules(checks.__path__):
        yield from getattr(import_module(f"{checks.__name__}.{module.name}"), name, ())


def _rows(sql: str) -> Iterator[tuple[Any, ...]]:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        yield from cursor.stream(sql)
