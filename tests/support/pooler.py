"""A private PgBouncer, in transaction mode."""

import os
import shutil
from contextlib import contextmanager

from demo.postgres.guard import Guarded
from ops.errors import CannotRun
from tests.support.commands import eventually
from tests.support.loopback import free_port, is_listening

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
; By default it stays away for 15 seconds from a database that refused it once.
server_login_retry = 1
"""


@contextmanager
def in_front_of(postgres, home):
    """Yields the URL that leads through it."""
    if not PGBOUNCER:
        raise CannotRun("PgBouncer is not installed: run `sudo apt-get install pgbouncer`.")
    port, ini = free_port(), home / "pgbouncer.ini"
    home.chmod(0o711)
    ini.write_text(CONFIGURATION.format(sockets=postgres.sockets, port=port))
    user = ["--user=nobody"] if os.geteuid() == 0 else []
    with (home / "pgbouncer.log").open("wb") as log:
        pooler = Guarded([PGBOUNCER, *user, ini], log=log, signal="KILL")
    try:
        eventually(lambda: is_listening(port))
        yield f"postgres://paykeel@127.0.0.1:{port}/paykeel"
    finally:
        pooler.stop()
