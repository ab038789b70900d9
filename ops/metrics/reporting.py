"""Adds a process's counts and its heartbeat to the database, from a thread of their own."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import orjson
from django.db import DatabaseError, InterfaceError, connection
from django.utils import timezone

from ops.metrics import counters
from outbox import loop
from outbox.db import rows
from outbox.models import Heartbeat

_EVERY_SECONDS = 5

# In one order, so that two processes cannot deadlock.
_ADD = """
INSERT INTO ops_tally AS old (name, labels, value)
SELECT * FROM unnest(%s::text[], %s::text[], %s::float[]) ORDER BY 1, 2
ON CONFLICT (name, labels) DO UPDATE SET value = old.value + excluded.value
"""


def start(loop_name: str | None = None) -> None:
    def forever() -> None:
        while True:
            time.sleep(_EVERY_SECONDS)
            _report(loop_name)

    threading.Thread(target=forever, name="metrics", daemon=True).start()


@contextmanager
def as_loop(name: str) -> Iterator[None]:
    """Reports while a loop runs and when it ends, so that a run from cron counts too."""
    start(name)
    yield
    loop.made_progress.set()
    _report(name)


def flush() -> None:
    with counters.take_unflushed() as counts:
        if counts:
            names = [name for name, _ in counts]
            labels = [orjson.dumps(labels).decode() for _, labels in counts]
            rows.execute(rows.Statement(_ADD, [names, labels, list(counts.values())]))


def beat(loop_name: str) -> None:
    """Only if the loop has finished a pass since the last beat, so that a hung one shows."""
    if loop.made_progress.is_set():
        loop.made_progress.clear()
        Heartbeat.objects.bulk_create(
            [Heartbeat(loop=loop_name, beat_at=timezone.now())],
            update_conflicts=True,
            update_fields=["beat_at"],
            unique_fields=["loop"],
        )


def _report(loop_name: str | None) -> None:
    with suppress(DatabaseError, InterfaceError):  # The counts keep until the database is back.
        flush()
        if loop_name:
            beat(loop_name)
    connection.close()
