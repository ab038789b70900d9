"""The unit of work: one transaction, whose changes are written together at its end.

Operations lock what they need through the unit, change it in memory, and add what is new. The unit
finds what changed, and writes one statement per table in one round trip. A request is a unit of one
payment and the worker's batch is a unit of many, so both run the same rules.

Lock in this order: an idempotency key; sessions or intents; their outbox entries; the payer.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from hashlib import blake2b
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, models, transaction
from django.utils import timezone

from outbox.db import rows, wakeups
from outbox.db.preamble import Preamble
from outbox.db.rows import M, Statement

# No unit needs more than a moment, so these only fire when a process freezes while it holds locks.
# PostgreSQL then ends its transaction, and those who waited for it try again.
_TIMEOUTS = (
    "SET LOCAL lock_timeout = '5s'",
    "SET LOCAL idle_in_transaction_session_timeout = '10s'",
)

_subscribers: list[tuple[type[models.Model], Callable[["Unit", list[Any]], None]]] = []


@contextmanager
def begin(actor: str, *, wake_workers: bool = True) -> Iterator["Unit"]:
    """Opens a unit on behalf of `actor`, and commits it unless the block raises."""
    unit = Unit(actor)
    with transaction.atomic(durable=True), connection.execute_wrapper(unit.preamble):
        unit.now = timezone.now()  # We may have waited for a connection.
        yield unit
        unit.write()
    if unit.made_work_due and wake_workers:
        wakeups.send()


def subscribe(model: type[M], subscriber: Callable[["Unit", list[M]], None]) -> None:
    """Has every unit show `subscriber` its new objects of a model, just before it writes them."""
    _subscribers.append((model, subscriber))


class Unit:
    def __init__(self, actor: str) -> None:
        self.actor = actor
        self.now = timezone.now()
        self.made_work_due = False
        self.preamble = Preamble(*_TIMEOUTS)
        self._has_written = False
        self._known: dict[tuple[type[models.Model], Any], Any] = {}
        self._new: dict[type[models.Model], list[Any]] = defaultdict(list)
        self._tracked: dict[type[models.Model], list[tuple[Any, dict[str, Any]]]] = defaultdict(
            list
        )

    def add(self, obj: M) -> M:
        """Takes a new object. It is inserted as it stands when the unit writes."""
        self._new[type(obj)].append(obj)
        if obj.pk is not None:
            self._known[type(obj), obj.pk] = obj
        return obj

    def lock(self, model: type[M], **where: Any) -> list[M]:
        """Locks and tracks the rows that match, as `rows.select` does, in primary key order."""
        found = rows.select(model, lock=True, **where)
        self.now = timezone.now()  # A deadline may have passed while we waited for the lock.
        return [self.track(obj) for obj in found]

    def lock_one(self, model: type[M], pk: Any) -> M:
        """The locked object with this key, which may be one that this unit added."""
        known: M | None = self._known.get((model, pk))
        (obj,) = [known] if known else self.lock(model, **{rows.table(model).pk: pk})
        return obj

    def lock_name(self, name: str) -> None:
        """Takes turns with other units on something that has no row yet.

        The wait comes just before the unit's next statement, which is the first that could tell.
        """
        key = int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)
        self.preamble.add(f"SELECT pg_advisory_xact_lock({key})")

    def set_lock_timeout(self, timeout: timedelta) -> None:
        """For work that would rather come back to a locked row: see `outages.is_lock_timeout`."""
        self.preamble.add(f"SET LOCAL lock_timeout = {timeout // timedelta(milliseconds=1)}")

    @contextmanager
    def along_index(self) -> Iterator[None]:
        """Goes around a query for the head of a queue, which an index must have in order."""
        self.preamble.add(rows.NO_SORTING.sql)
        yield
        self.preamble.add("SET LOCAL enable_sort TO DEFAULT")

    def track(self, obj: M) -> M:
        """Saves whatever is assigned to `obj` from now on, and returns the unit's copy of it.

        The caller holds its lock, or that of the row that owns it. Assign a new value to a JSON
        field: a change made inside the old one is not seen.
        """
        known: M = self._known.setdefault((type(obj), obj.pk), obj)
        if known is obj:
            self._tracked[type(obj)].append((obj, obj.__dict__.copy()))
        return known

    def has_changes(self) -> bool:
        """Whether anything was added or assigned through this unit."""
        return self._has_written or bool(self._new) or any(self._changes(m) for m in self._tracked)

    def write(self) -> None:
        """Sends the changes so far. Call it before a query that has to see them."""
        for model, subscriber in _subscribers:
            if model in self._new:
                subscriber(self, self._new[model])
        inserts = [rows.table(model).insert(objects) for model, objects in self._new.items()]
        if statements := [*self._updates(), *inserts]:
            rows.execute(*statements)
            self._has_written = True
        for model, objects in self._new.items():
            for obj in objects:
                obj._state.adding, obj._state.db = False, DEFAULT_DB_ALIAS
            self._tracked[model] += [(o, o.__dict__.copy()) for o in objects if o.pk is not None]
        self._new.clear()

    def _updates(self) -> Iterator[Statement]:
        for model in self._tracked:
            if changes := self._changes(model):
                attributes = sorted({name for _, _, names in changes for name in names})
                yield rows.table(model).update([obj for obj, _, _ in changes], attributes)
                for obj, before, _ in changes:
                    before.update(obj.__dict__)

    def _changes(self, model: type[models.Model]) -> list[tuple[Any, dict[str, Any], list[str]]]:
        """Each changed object, with what it was and the attributes that differ."""
        attributes = rows.table(model).attributes
        return [
            (obj, before, names)
            for obj, before in self._tracked[model]
            if (now := obj.__dict__) != before
            if (names := [name for name in attributes if now[name] != before[name]])
        ]
