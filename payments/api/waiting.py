"""`Prefer: wait=N` holds an answer until its object has come to rest.

A waiting request sleeps without a slot or a database connection. One thread reads the versions of
all the objects that are waited for, and wakes the requests whose object has changed.
"""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection

from outbox.db import rows
from payments.api import fairness

MAX_SECONDS = 30
_PREFERENCE = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?(\d{1,9}(?:\.\d+)?)', re.IGNORECASE)

_WAITERS = fairness.Quota(1024)
# A request keeps its headers and body in memory while it waits, so a large one counts as several.
_BYTES_PER_WAITER = 8192
# The gap between polls is a fifth of how long the newest request has waited, within these bounds.
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.005, 0.1
# Not every change increments `version`, so this often one request is woken to reload its object.
_RECHECK_SECONDS = 0.1


def until_at_rest(obj: Any, meta: dict[str, Any], reload: Callable[[], Any]) -> Any:
    """The object as it is when `obj.at_rest` holds, or when the time asked for has passed."""
    asked = _PREFERENCE.search(meta.get("HTTP_PREFER", ""))
    if not asked or getattr(obj, "at_rest", True):
        return obj
    started = time.monotonic()
    deadline = started + min(float(asked[1]), MAX_SECONDS)
    # The request has committed, so losing the database now must not turn it into an error.
    with _take_place(obj.merchant_id, meta) as granted, suppress(DatabaseError):
        while granted and (left := deadline - time.monotonic()) > 0:
            with fairness.slot_released():
                _watcher.wait_for_change(obj, since=started, timeout=left)
            obj = reload()
            if obj.at_rest:
                break
    return obj


def _take_place(merchant_id: str, meta: dict[str, Any]) -> Any:
    if not fairness.is_scheduled():  # Under another WSGI server, half of its threads may wait.
        return _WAITERS.take("", limit=max(1, settings.WEB_THREADS // 2))
    size = sum(len(value) for name, value in meta.items() if name.startswith("HTTP_"))
    size += len(meta.get("QUERY_STRING", "")) + int(meta.get("CONTENT_LENGTH") or 0)
    return _WAITERS.take(merchant_id, 1 + size // _BYTES_PER_WAITER)


@dataclass(eq=False)
class _Watch:
    obj: Any
    since: float
    added_at: float = field(default_factory=time.monotonic)
    changed: threading.Event = field(default_factory=threading.Event)


class _Watcher:
    """Polls for all of the process's waiting requests, on a thread that ends when none is left."""

    def __init__(self) -> None:
        self._watches: list[_Watch] = []
        self._lock = threading.Lock()
        self._is_running = False

    def wait_for_change(self, obj: Any, *, since: float, timeout: float) -> None:
        watch = _Watch(obj, since)
        with self._lock:
            self._watches.append(watch)
            if not self._is_running:
                threading.Thread(target=self._run, name="watcher", daemon=True).start()
                self._is_running = True
        watch.changed.wait(timeout)
        with self._lock:
            self._watches.remove(watch)

    def _run(self) -> None:
        polled_at = rechecked_at = time.monotonic()
        while watches := self._remaining():
            now = time.monotonic()
            youngest = now - max(watch.since for watch in watches)
            if now - polled_at >= min(youngest / 5, _MAX_POLL_SECONDS):
                with suppress(DatabaseError, InterfaceError):  # A woken request will see the error.
                    _wake_changed(watches)
                connection.close()
                polled_at = time.monotonic()
            if now - max(rechecked_at, watches[0].added_at) >= _RECHECK_SECONDS:
                watches[0].changed.set()
                rechecked_at = now

    def _remaining(self) -> list[_Watch]:
        time.sleep(_MIN_POLL_SECONDS * (1 + len(self._watches) / 50))
        with self._lock:
            self._is_running = bool(self._watches)
            return self._watches.copy()


def _wake_changed(watches: list[_Watch]) -> None:
    by_table = defaultdict(list)
    for watch in watches:
        by_table[watch.obj._meta.db_table].append(watch)
    for table, group in by_table.items():
        ids = list({watch.obj.pk for watch in group})
        select = rows.Statement(f'SELECT id, version FROM "{table}" WHERE id = ANY(%s)', [ids])
        versions = {pk: version for pk, version in rows.execute(select)}  # noqa: C416
        for watch in group:
            if versions.get(watch.obj.pk) != watch.obj.version:
                watch.changed.set()


_watcher = _Watcher()
