"""`Prefer: wait=N` holds an answer until its object has come to rest."""

import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection

LONGEST_SECONDS = 30
_PREFERENCE = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?(\d{1,9}(?:\.\d+)?)', re.IGNORECASE)


def until_at_rest(obj: Any, prefer: str, reload: Callable[[], Any]) -> Any:
    """The object as it is when `obj.at_rest` holds, or when the caller's patience ends."""
    asked = _PREFERENCE.search(prefer)
    if not asked or getattr(obj, "at_rest", True) or not _seats().acquire(blocking=False):
        return obj
    started = time.monotonic()
    longest = min(float(asked[1]), LONGEST_SECONDS)
    try:
        # The request has committed, so losing the database now must not turn it into an error.
        with suppress(DatabaseError):
            while not obj.at_rest and (waited := time.monotonic() - started) < longest:
                connection.close()
                time.sleep(min(max(0.005, waited / 5), 0.25, longest - waited))
                obj = reload()
    finally:
        _seats().release()
    return obj


@cache
def _seats() -> threading.Semaphore:
    """Half of the threads may wait. The rest answer at once, and so keep the API responsive."""
    return threading.Semaphore(max(1, settings.WEB_THREADS // 2))
