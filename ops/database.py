"""Whether the database is there and up to date."""

import psycopg
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from ops.errors import CannotRun
from outbox.db import outages


class Unreachable(CannotRun):
    def __init__(self, error: Exception) -> None:
        cause = outages.cause(error).rstrip(".")
        super().__init__(f"The database at DATABASE_URL does not answer: {cause}.")


def require_reachable() -> None:
    # Past the pool, which would wait, and then report only that it had waited.
    try:
        psycopg.connect(**connection.get_connection_params()).close()
    except psycopg.Error as error:
        raise Unreachable(error) from None


def require_migrated() -> None:
    migrated = is_migrated()
    connection.close()
    if not migrated:
        raise CannotRun("The database's tables are missing or out of date: run `migrate` first.")


def is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def ping() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
