"""One round trip to PostgreSQL, for the short statements that `rows` makes.

psycopg's cursor gives up the GIL half a dozen times for each statement, and each time a busy
process changes threads, which costs more than the statement. libpq's blocking call gives it up
once. Python's signal handlers wait for that call, so it does not suit a query that runs for long.
"""

from collections.abc import Sequence
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from psycopg import abc, adapt
from psycopg.errors import error_from_result
from psycopg.pq import ConnStatus, ExecStatus, TransactionStatus


def make(sql: str, params: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Returns the rows of the last statement. Django's hooks and errors are as for any query."""
    database: Any = connections[DEFAULT_DB_ALIAS]
    database.ensure_connection()
    trip = _Trip(database.connection)
    database._prepare_cursor(trip).execute(sql, params)
    return trip.rows


class _Trip:
    """As much of a cursor as Django and a preamble ask for."""

    query = b""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self.rows: list[tuple[Any, ...]] = []

    def execute(self, sql: str, params: Sequence[Any]) -> None:
        connection, pgconn = self._connection, self._connection.pgconn
        if connection.closed:
            raise psycopg.OperationalError("the connection is closed")
        adapter = _adapter(connection)
        literals = tuple(b"NULL" if each is None else adapter.as_literal(each) for each in params)
        opening = not connection.autocommit and pgconn.transaction_status == TransactionStatus.IDLE
        self.query = (b"BEGIN;" if opening else b"") + sql.encode() % literals
        result = pgconn.exec_(self.query)
        if result.status == ExecStatus.TUPLES_OK:
            adapter.set_pgresult(result)
            self.rows = adapter.load_rows(0, result.ntuples, tuple)
        elif result.status != ExecStatus.COMMAND_OK:
            error = error_from_result(result)
            if pgconn.status == ConnStatus.BAD:
                raise psycopg.OperationalError(str(error))
            raise error

    @property
    def _query(self) -> "_Trip":
        """Django's query log reads `_query.query`."""
        return self

    def nextset(self) -> None:
        """libpq has kept only the last result."""


def _adapter(connection: psycopg.Connection[Any]) -> abc.Transformer:
    """Kept with its connection, since finding each type's converter takes longer than using it."""
    kept = vars(connection)
    if "paykeel_adapter" not in kept:
        kept["paykeel_adapter"] = adapt.Transformer(connection)
    adapter: abc.Transformer = kept["paykeel_adapter"]
    return adapter
