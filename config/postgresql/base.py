import select
from typing import Any

import psycopg
from django.db.backends.postgresql import base

# Django's loader is Python, and takes as long over a row's times as the rest of the row takes.
# This one gives the connection's time zone, which Django sets to the one that it wants.
_TIMESTAMPS = psycopg.adapters.get_loader(base.TIMESTAMPTZ_OID, psycopg.pq.Format.TEXT)  # type: ignore[attr-defined]


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: Any) -> Any:
        """Check a pooled connection, and if it is dead take the rest for dead too.

        With CONN_HEALTH_CHECKS the pool would try them one by one, sleeping longer after each, and
        so fail several requests after the database was back.
        """
        connection = super().get_new_connection(conn_params)
        if (pool := self.pool) and _has_news(connection):
            try:
                pool.check_connection(connection)
            except psycopg.Error:
                pool.drain()
                pool.putconn(connection)
                connection = super().get_new_connection(conn_params)
        connection.adapters.register_loader(base.TIMESTAMPTZ_OID, _TIMESTAMPS)  # type: ignore[attr-defined]
        return connection

    def create_cursor(self, name: str | None = None) -> Any:
        """Without a name, since DISABLE_SERVER_SIDE_CURSORS is set."""
        return self.connection.cursor()


def _has_news(connection: psycopg.Connection[Any]) -> bool:
    """A server that stops says so, or hangs up. While it is silent, asking it would be waste."""
    socket = select.poll()
    socket.register(connection.fileno(), select.POLLIN)
    return bool(socket.poll(0))
