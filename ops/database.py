"""Whether the database is there and up to date."""

import psycopg
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from ops.errors import CannotRun
from outbox.db import outages

# A read-only database refuses the lock. The series overflows `work_mem` into a file of about 100 kB
# beside the tables, whereas a write to a small table would reuse its space on a full disk.
_TRY_WRITING = """
SELECT FROM django_migrations WHERE false FOR UPDATE;
SET LOCAL work_mem = '64kB'; SET LOCAL temp_tablespaces = '';
SELECT count(*) FROM generate_series(1, 8000)
"""


class Unreachable(CannotRun):
    def __init__(self, error: Exception) -> None:
        cause = outages.cause(error).rstrip(".")
        fault = "takes no writes" if outages.write_refusal(error) else "does not answer"
        super().__init__(f"The database at DATABASE_URL {fault}: {cause}.")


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


def require_writable() -> None:
    """Raises if the database is read-only or its disk is full. It changes and keeps nothing."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(_TRY_WRITING)
