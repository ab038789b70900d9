"""Tells idle workers that there is work, through LISTEN and NOTIFY.

This only shortens the wait. Workers also poll, so a wake-up that is lost (a restart, a pooler in
transaction mode) costs a fraction of a second and nothing else.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psycopg
from django.db import DatabaseError, connection

from outbox.db import rows

_CHANNEL = "paykeel_outbox"

# A process sends at most one wake-up in this time, so a woken worker looks again once it is over.
QUIET_SECONDS = 0.02
_sent_at = 0.0


def send() -> None:
    """Call after the commit: a NOTIFY inside it would make all commits queue on one lock."""
    global _sent_at  # noqa: PLW0603
    if (now := time.monotonic()) - _sent_at < QUIET_SECONDS:
        return
    _sent_at = now
    with suppress(DatabaseError):
        rows.execute(rows.Statement(f"NOTIFY {_CHANNEL}"))


def listen(wake: Callable[[], None]) -> None:
    """Calls `wake` on every wake-up, from a thread that lasts as long as the process."""
    params = connection.get_connection_params()

    def forever() -> None:
        while True:
            with suppress(psycopg.Error), psycopg.connect(**params, autocommit=True) as listener:
                listener.execute(f"LISTEN {_CHANNEL}")
                for _ in listener.notifies():
                    wake()
            time.sleep(1)

    threading.Thread(target=forever, name="outbox-listener", daemon=True).start()
