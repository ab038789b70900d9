import select
import time
from typing import Any

import psycopg
from django.db import InternalError, OperationalError
from django.db.backends.postgresql import base
from django.db.utils import DatabaseErrorWrapper
from django.utils.functional import cached_property
from psycopg.pq import Format

# Django's loader is Python, and takes as long over a row's times as the rest of the row takes.
# This one gives the connection's time zone, which Django sets to the one that it wants.
_TIMESTAMPS: Any = psycopg.adapters.get_loader(
    psycopg.adapters.types["timestamptz"].oid, Format.TEXT
)

# A host that crashed says nothing, so silence is trusted only for this long.
_TRUSTED_SECONDS = 0.5


class _Errors(DatabaseErrorWrapper):
    """libpq reports a connection that broke under a write as a bare error, with no SQLSTATE."""

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind is psycopg.DatabaseError and not error.sqlstate:
            kind = psycopg.OperationalError
        super().__exit__(kind, error, traceback)


class DatabaseWrapper(base.DatabaseWrapper):
    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _Errors(self)

    def get_new_connection(self, conn_params: Any) -> Any:
        """Check a pooled connection, and if it is dead take the rest for dead too.

        With CONN_HEALTH_CHECKS the pool would try them one by one, sleeping longer after each, and
        so fail several requests after the database was back.
        """
        connection = super().get_new_connection(conn_params)
        if (pool := self.pool) and _may_be_dead(connection):
            try:
                pool.check_connection(connection)
            except psycopg.Error:
                pool.drain()
                pool.putconn(connection)
                return super().get_new_connection(conn_params)
        return connection

    def _configure_connection(self, connection: psycopg.Connection[Any]) -> bool:
        """Runs once for each new connection. Returns whether there is something to commit."""
        changed: bool = super()._configure_connection(connection)  # type: ignore[misc]
        connection.adapters.register_loader("timestamptz", _TIMESTAMPS)
        return changed

    def create_cursor(self, name: str | None = None) -> Any:
        """Without a name, since DISABLE_SERVER_SIDE_CURSORS is set."""
        return self.connection.cursor()

    def commit(self) -> None:
        """When a pooler loses its server in mid-commit, psycopg takes the odd reply for a bug."""
        try:
            super().commit()
        except InternalError as error:
            if getattr(error.__cause__, "sqlstate", None):  # PostgreSQL's own word, so not that.
                raise
            raise OperationalError(f"The commit's outcome is unknown: {error}") from error


def _may_be_dead(connection: psycopg.Connection[Any]) -> bool:
    """A server that stops says so, or hangs up. One that was in use just now is not asked."""
    now, kept = time.monotonic(), vars(connection)
    rested, kept["paykeel_taken_at"] = now - kept.get("paykeel_taken_at", 0), now
    if connection.closed or rested > _TRUSTED_SECONDS:
        return True
    socket = select.poll()
    socket.register(connection.fileno(), select.POLLIN)
    return bool(socket.poll(0))
