"""Paykeel behind PgBouncer in transaction mode."""

import os
import shutil

import pytest

from config.embedded.guard import Guarded
from config.ops import server
from tests.support.commands import eventually, is_listening, paykeel

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")

CONFIGURATION = """
[databases]
paykeel = host={sockets} user=paykeel
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
; Wipes the connection after each transaction, so that any reliance on it shows at once.
server_reset_query_always = 1
"""

READ_MANY_TIMES = """
from django.contrib.auth.models import Permission
print(all(list(Permission.objects.iterator(chunk_size=2)) for _ in range(10)))
"""


@pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")
def test_nothing_relies_on_keeping_one_connection(postgres, django_db_setup, home):
    port = server.claim("127.0.0.1", 0)[1]
    url = f"postgres://paykeel@127.0.0.1:{port}/paykeel"
    home.chmod(0o755)
    (home / "ini").write_text(CONFIGURATION.format(sockets=postgres.sockets, port=port))
    user = ["--user=nobody"] if os.geteuid() == 0 else []

    with (home / "log").open("wb") as log:
        pooler = Guarded([PGBOUNCER, *user, home / "ini"], log=log)
    try:
        eventually(lambda: is_listening(port))
        result = paykeel("shell", "--no-imports", "-c", READ_MANY_TIMES, DATABASE_URL=url)
    finally:
        pooler.stop()
    assert result.stdout == "True\n", result.stderr
