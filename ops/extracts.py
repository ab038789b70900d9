"""Temporary copies of the rows of the subjects that changed in a period, for `audit --since`.

They have the names of the real tables and hide them, so no check is written twice. A table is
copied when a check first names it, and only with the columns that checks name.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from typing import IO

from django.db import connection

from ops import discovery
from payments.base.audit import CHANGED_TABLE, Check, Extract, for_period

_TOUCHED_TABLE = "touched_subjects"
# The checks of these go to opposite ends of the list. They take longest to copy.
_FIRST, _LAST = {"outbox_entry"}, {"events_transition", "events_event"}
_SCHEMA = """
SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = 'django_migrations'::regclass
"""
_IN_BATCHES = f"""
SELECT json_agg(id)::text FROM (SELECT id, row_number() OVER () FROM {CHANGED_TABLE}) numbered
GROUP BY row_number / 10000 ORDER BY row_number / 10000
"""


class Extracts:
    """Those of one transaction. It sees them, and not the real tables, until it ends."""

    def __init__(self, since: datetime) -> None:
        self._since = since
        self._made: set[str] = set()
        with connection.cursor() as cursor:
            cursor.execute(_SCHEMA)
            (self._schema,) = cursor.fetchone()

    def find_changed(self) -> None:
        """This or `load_changed` comes first."""
        _copy(_TOUCHED_TABLE, for_period(_touched_subjects(), self._since))
        _copy(CHANGED_TABLE, _with_their_families())

    def save_changed(self, file: IO[str]) -> None:
        with connection.cursor() as cursor, connection.wrap_database_errors:
            file.writelines(f"{ids}\n" for (ids,) in cursor.stream(_IN_BATCHES))

    def load_changed(self, file: IO[str]) -> None:
        """Takes what another transaction has found and saved."""
        file.seek(0)
        with connection.cursor() as cursor:
            cursor.execute(
                f'CREATE TEMPORARY TABLE {CHANGED_TABLE} (id text COLLATE "C") ON COMMIT DROP'
            )
            for ids in file:
                cursor.execute(
                    f"INSERT INTO {CHANGED_TABLE} SELECT json_array_elements_text(%s)", [ids]
                )
            cursor.execute(f"ANALYZE pg_temp.{CHANGED_TABLE}")

    def prepare(self, sql: str) -> str:
        """Makes the extracts that a query names, and returns it ready to run."""
        for table, column, owners, indexed in _all():
            if table in _words(sql) and table not in self._made:
                own = f"SELECT {_columns(table)} FROM {table} WHERE {column} = owner"
                if not _is_small(table):
                    own += " OFFSET 0"  # Or PostgreSQL reads it all, which it takes to be cheaper.
                each = f"({self.prepare(owners)}) owners(owner)"
                _copy(table, f"SELECT own.* FROM {each}, LATERAL ({own}) own", indexed)
                self._made.add(table)
        return for_period(sql, self._since, schema=self._schema)


def grouped(checks: Iterable[Check]) -> list[Check]:
    """Those that read the same tables come together, so either end of the list needs only some."""

    def place(check: Check) -> tuple[int, list[bool]]:
        words = _words(check.sql)
        tables = [extract.table in words for extract in reversed(_all())]
        return bool(words & _LAST) - bool(words & _FIRST), tables

    return sorted(checks, key=place)


@cache
def _all() -> list[Extract]:
    return discovery.gather("audit", "EXTRACTS")


@cache
def _words(sql: str) -> set[str]:
    return set(re.findall(r"\w+", sql))


def _columns(table: str) -> str:
    checks = discovery.gather("audit", "CHECKS")
    queries = [it.sql for it in checks if not it.whole_tables] + [it.owners for it in _all()]
    named = set[str]().union(*(_words(sql) for sql in queries if table in _words(sql)))
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table} LIMIT 0")
        return ", ".join(f'"{it.name}"' for it in cursor.description if it.name in named)


def _touched_subjects() -> str:
    changed = " UNION ALL ".join(discovery.gather("audit", "CHANGED"))
    return f"SELECT DISTINCT id FROM ({changed}) changed(id)"


def _with_their_families() -> str:
    """A change to a parent or to one of its children brings in all of them."""
    children = " UNION ALL ".join(
        f"SELECT id, {parent} FROM {table} WHERE {parent} IS NOT NULL"
        for table, parent in discovery.gather("audit", "CHILDREN")
    )
    return f"""
        WITH children(id, parent) AS NOT MATERIALIZED ({children}), parents AS (
            SELECT coalesce(parent, id) AS id FROM {_TOUCHED_TABLE} LEFT JOIN children USING (id))
        SELECT id FROM parents
        UNION SELECT id FROM children WHERE parent IN (SELECT id FROM parents) ORDER BY id
    """


def _is_small(table: str) -> bool:
    """Whether reading all of it costs less than a look-up for each subject that changed."""
    count = "(SELECT reltuples FROM pg_class WHERE oid = %s::regclass)"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {count} < 3 * {count}", [table, CHANGED_TABLE])
        return bool(cursor.fetchone()[0])


def _copy(table: str, query: str, indexed: tuple[str, ...] = ()) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_nestloop = on")
        cursor.execute(f"CREATE TEMPORARY TABLE {table} ON COMMIT DROP AS {query}")
        # Extracts have few indexes and rough statistics, so a check that looped could take hours.
        cursor.execute("SET LOCAL enable_nestloop = off")
        for column in indexed:
            cursor.execute(f"CREATE INDEX ON pg_temp.{table} ({column})")
        cursor.execute(f"ANALYZE pg_temp.{table}")
