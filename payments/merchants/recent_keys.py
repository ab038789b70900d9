"""Spares a busy key's requests the round trip that looks it up.

A process relies on what it has read for a tenth of a second. Revoking a key takes that much longer,
so once it is reported done, no process accepts the key.
"""

import time
from datetime import datetime

from django.db import transaction

from payments.merchants import last_use
from payments.merchants.models import ApiKey

TRUSTED_SECONDS = 0.1

_found: dict[str, tuple[ApiKey, float]] = {}  # By digest, each with when its read began.


def find(digest: str, now: datetime) -> ApiKey | None:
    began = time.monotonic()
    if (found := _found.get(digest)) and began - found[1] < TRUSTED_SECONDS:
        return found[0]
    if key := last_use.find_and_note(digest, now):
        _found[digest] = key, began
    return key


def outwait() -> None:
    """Call it in a unit that changes a key."""
    transaction.on_commit(lambda: time.sleep(TRUSTED_SECONDS))
