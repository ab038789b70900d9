import subprocess
from datetime import timedelta

import pytest
from django.db import connection

from demo.postgres import programs


@pytest.fixture
def back_up(postgres, clock):
    """Takes a dump. The function that it returns loses everything since, two hours later."""

    def take():
        dump = [programs.find() / "pg_dump", "--data-only", "--disable-triggers", postgres.url()]
        rows = subprocess.run(dump, capture_output=True, check=True).stdout

        def restore():
            tables = connection.introspection.table_names()
            empty = "".join(f'DELETE FROM "{table}";' for table in tables)
            script = f"SET session_replication_role = replica; {empty}\n".encode() + rows
            psql = [programs.find() / "psql", "-1qX", "-vON_ERROR_STOP=1", postgres.url()]
            subprocess.run(psql, input=script, stdout=subprocess.DEVNULL, check=True)
            clock.shift(timedelta(hours=2))

        return restore

    return take
