"""Paykeel behind PgBouncer in transaction mode."""

import pytest

from tests.support import pooler
from tests.support.commands import paykeel

READ_MANY_TIMES = """
from django.contrib.auth.models import Permission
print(all(list(Permission.objects.iterator(chunk_size=2)) for _ in range(10)))
"""


@pytest.mark.skipif(not pooler.PGBOUNCER, reason="PgBouncer is not installed")
def test_nothing_relies_on_keeping_one_connection(postgres, django_db_setup, home):
    with pooler.in_front_of(postgres, home) as url:
        result = paykeel("shell", "--no-imports", "-c", READ_MANY_TIMES, DATABASE_URL=url)
    assert result.stdout == "True\n", result.stderr


LISTEN = """
import threading
from django.db import connection
from outbox.db import wakeups

woken = threading.Semaphore(0)
wakeups.listen(woken.release)
assert woken.acquire(timeout=10)
with connection.cursor() as cursor:
    cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'")
    listening = cursor.fetchone()[0]
    cursor.execute("SELECT count(*) FROM pg_listening_channels()")
    print(listening + cursor.fetchone()[0])
"""


@pytest.mark.skipif(not pooler.PGBOUNCER, reason="PgBouncer is not installed")
def test_no_listen_is_left_on_a_shared_connection(postgres, django_db_setup, home):
    with pooler.in_front_of(postgres, home) as url:
        result = paykeel("shell", "--no-imports", "-c", LISTEN, DATABASE_URL=url)
    assert result.stdout == "0\n", result.stderr
