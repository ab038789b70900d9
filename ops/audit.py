"""Runs every app's checks against one snapshot, so that live traffic cannot look like a breach.

For a period, most checks read extracts, and a second connection works through those from the far
end. It only says which ones find nothing, so every breach is reported by the first, in one order.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from datetime import datetime
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import psycopg
from django.db import connection, transaction

from ops import discovery, extracts
from ops.recovery import detection
from ops.second_connection import SecondConnection
from outbox.db import poolers, rows
from payments.base.audit import Check, Promise, for_period

# Parallel plans and sorts of whole tables want more memory than a request does.
_MORE_MEMORY = rows.Statement("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")
# A period's rows lie close together, and a parallel plan would only compete with our other half.
_FOR_A_PERIOD = rows.Statement(
    "SET LOCAL random_page_cost = 1.1; SET LOCAL max_parallel_workers_per_gather = 0;"
    "SET LOCAL default_statistics_target = 3"
)
# A session that has already used a temporary table refuses this, and can do without.
_EXTRACTS_IN_MEMORY = rows.Statement(
    "DO $$ BEGIN SET LOCAL temp_buffers = '256MB';"
    "EXCEPTION WHEN invalid_parameter_value THEN END $$"
)
_ONE_SNAPSHOT = rows.Statement("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
_READ_ONLY = rows.Statement("SET TRANSACTION READ ONLY")
_ROWS_AT_ONCE = 1000 if psycopg.capabilities.has_stream_chunked() else 1


class _Helper:
    """The second connection's part: it finds what changed, and then clears checks."""

    def __init__(self, since: datetime) -> None:
        self._since = since
        self._second = SecondConnection()
        self.changed = TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115

    def start(self) -> None:
        self._second.share_snapshot()
        self.has_found_changed = self._second.offer(self._find_changed)
        self.has_cleared = {
            check: self._second.offer(partial(self._finds_nothing, check))
            for check in reversed(_checks_of_extracts())
        }

    def close(self) -> None:
        self._second.close()
        self.changed.close()

    def _find_changed(self) -> bool:
        _tune(self._since)
        self._extracts = extracts.Extracts(self._since)
        self._extracts.find_changed()
        self._extracts.save_changed(self.changed)
        return True

    def _finds_nothing(self, check: Check) -> bool:
        return not sum(1 for _ in _rows(self._extracts.prepare(check.sql)))


def run(say: Callable[[str], object], *, since: datetime | None = None) -> int:
    """Says what is unfinished and what is wrong, and returns the number of breaches."""
    breaches = 0
    helping = closing(_Helper(since)) if since else nullcontext()
    with helping as helper, transaction.atomic(durable=True):
        rows.execute(_ONE_SNAPSHOT)
        _tune(since)
        if helper:
            helper.start()
        else:
            rows.execute(_READ_ONLY)
        if change := detection.unnoticed_change():
            problem = f"the database may have gone back in time ({change}): run `recover`"
            say(f"BREACH  {Promise.UNKNOWN_IS_NOT_FAILED}: {problem}.")
            breaches += 1
        for sql in discovery.gather("audit", "UNFINISHED"):
            for (line,) in _rows(sql):
                say(line)
        for check, name, problem in find_breaches(since, helper):
            say(f"BREACH  {check.promise}: {name} {problem}.")
            breaches += 1
    return breaches


def find_breaches(
    since: datetime | None, helper: _Helper | None = None
) -> Iterator[tuple[Check, str, str]]:
    """With `since`, the caller's transaction sees only the extracts from then on."""
    for check in discovery.gather("audit", "CHECKS"):
        if check.whole_tables or not since:
            yield from _run_check(check, for_period(check.sql, since))
    if not since:
        return
    own = extracts.Extracts(since)
    if helper and helper.has_found_changed():
        own.load_changed(helper.changed)
    else:
        own.find_changed()
    for check in _checks_of_extracts():
        if not (helper and helper.has_cleared[check]()):
            yield from _run_check(check, own.prepare(check.sql))


def _tune(since: datetime | None) -> None:
    rows.execute(_MORE_MEMORY)
    if since:
        rows.execute(_FOR_A_PERIOD)
        if poolers.is_direct(connection.connection.cursor()):  # A pooler's would keep the memory.
            rows.execute(_EXTRACTS_IN_MEMORY)


def _checks_of_extracts() -> list[Check]:
    checks = discovery.gather("audit", "CHECKS")
    return extracts.grouped(check for check in checks if not check.whole_tables)


def _run_check(check: Check, sql: str) -> Iterator[tuple[Check, str, str]]:
    for name, *values in _rows(sql):
        yield check, name, check.problem.format(*values)


def _rows(sql: str) -> Iterator[tuple[Any, ...]]:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        yield from cursor.stream(sql, size=_ROWS_AT_ONCE)
