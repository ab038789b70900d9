"""The list of changes that `GET /changes` pages through."""

import secrets
from bisect import bisect_left
from typing import Any, NamedTuple

PAGE_SIZE = 500


class Change(NamedTuple):
    at: float
    payment_key: str
    asked_key: str | None  # The caller's operation, if its reply said all that there was to say.


class Feed:
    def __init__(self) -> None:
        self.changes: list[Change] = []
        # A cursor from before a restart has another prefix, and reads from the beginning.
        self._prefix = f"{secrets.token_hex(4)}-"

    def page(self, cursor: str, since: float) -> dict[str, Any]:
        if not cursor:
            start = bisect_left(self.changes, since, key=lambda change: change.at)
        else:
            position = cursor.removeprefix(self._prefix)
            start = int(position) if position.isdecimal() and len(position) < 20 else 0
        start = min(start, len(self.changes))
        page = self.changes[start : start + PAGE_SIZE]
        asked: dict[str, list[str | None]] = {}
        for change in page:
            asked.setdefault(change.payment_key, []).append(change.asked_key)
        return {
            "keys": list(asked),
            "asked": {key: keys for key, keys in asked.items() if all(keys)},
            "cursor": f"{self._prefix}{start + len(page)}",
            "more": start + len(page) < len(self.changes),
        }
