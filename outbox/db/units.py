"""The unit of work: one transaction, whose changes are written together at its end.

Operations lock what they need through the unit, change it in memory, and add what is new. The unit
finds what changed, and writes one statement per table in one round trip. A unit may hold one
payment or a batch of many, and both run the same rules.

Lock in this order: an idempotency key; sessions or intents; their outbox entries; the payer.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from hashlib import blake2b
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, models, transaction
from django.utils import timezone

from outbox.db import ahead, rows, waiters, wakeups
from outbox.db.rows import M, Statement

# A unit takes milliseconds, so these only fire when a process freezes while it holds locks.
# PostgreSQL then ends its transaction, and those who waited for it try again.
_TIMEOUTS = (
    "SET LOCAL lock_timeout = '5s'",
    "SET LOCAL idle_in_transaction_session_timeout = '10s'",
)

Execute = Callable[..., Any]
T = TypeVar("T")
Change = tuple[Any, object]  # An object, and what it came to before the unit changed it.
Follower = Callable[["Unit", list[Change]], None]

_on_begin: list[Callable[[], None]] = []
_on_add: dict[type[models.Model], Callable[[Any], None]] = {}
_watched: dict[type[models.Model], dict[Follower, Callable[[Any], object]]] = {}
_subscribers: list[tuple[type[models.Model], Callable[["Unit", list[Any]], None]]] = []
_subscribers_reads: dict[type[models.Model], list[Callable[[str], Statement]]] = defaultdict(list)


@contextmanager
def begin(actor: str, *, wake_workers: bool = True) -> Iterator["Unit"]:
    """Opens a unit on behalf of `actor`, and commits it unless the block raises."""
    unit = Unit(actor)
    with transaction.atomic(durable=True):
        for check in _on_begin:
            check()
        with connection.execute_wrapper(unit), ahead.allowed():
            unit.now = timezone.now()  # We may have waited for a connection.
            yield unit
            unit.finish()
    if unit.made_work_due and wake_workers:
        wakeups.send()


def on_begin(check: Callable[[], None]) -> None:
    """Has every unit call `check` first, inside its transaction."""
    _on_begin.append(check)


def on_add(model: type[M], check: Callable[[M], None]) -> None:
    """Has every unit call `check` with each new object of a model, as it is added."""
    _on_add[model] = check


def will_save(obj: models.Model) -> bool:
    """Whether this thread has a unit open that holds this very object."""
    return any(isinstance(it, Unit) and it.holds(obj) for it in connection.execute_wrappers)


def subscribe(
    model: type[M],
    subscriber: Callable[["Unit", list[M]], None],
    *,
    read: Callable[[str], Statement] | None = None,
) -> None:
    """Has every unit pass its new objects of a model to `subscriber`, before it writes them.

    `read` gives what the subscriber then selects, for objects of one merchant.
    """
    _subscribers.append((model, subscriber))
    if read:
        _subscribers_reads[model].append(read)


def reads_for_new(model: type[models.Model], merchant_id: str) -> list[Statement]:
    """What a unit will read if it adds an object of this model."""
    return [read(merchant_id) for read in _subscribers_reads[model]]


def before_commit(follower: Follower, *, watching: Mapping[Any, Callable[[Any], object]]) -> None:
    """Has every unit tell `follower`, at its end, which objects of some models it has changed.

    `watching` has a function for each model, which gives the part of an object that matters. A new
    object counts as having had None.
    """
    for model, summary in watching.items():
        _watched.setdefault(model, {})[follower] = summary


class Unit:
    def __init__(self, actor: str) -> None:
        self.actor = actor
        self.now = timezone.now()
        self.made_work_due = False
        self.missing: set[str] = set()  # Such as an event. The unit commits only if it is empty.
        self._unsent = list(_TIMEOUTS)
        self._has_written = self._is_finished = False
        self._read: dict[Hashable, Any] = {}
        self._as_found: list[tuple[Follower, Any, object]] = []
        self._known: dict[tuple[type[models.Model], Any], Any] = {}
        self._new: dict[type[models.Model], list[Any]] = defaultdict(list)
        self._tracked: dict[type[models.Model], list[tuple[Any, dict[str, Any]]]] = defaultdict(
            list
        )

    def add(self, obj: M) -> M:
        """Takes a new object. It is inserted as it stands when the unit writes."""
        model = type(obj)
        if check := _on_add.get(model):
            check(obj)
        rows.table(model).fill_db_defaults(obj)
        self._new[model].append(obj)
        for follower in _watched.get(model, ()):
            self._as_found.append((follower, obj, None))
        if (pk := obj.pk) is not None:
            self._known[model, pk] = obj
        return obj

    def create(self, model: type[M], **values: Any) -> M:
        return self.add(rows.new(model, **values))

    def read_once(self, read: Callable[..., T], *args: Hashable) -> T:
        """`read(*args)`, kept for the rest of the unit: a unit of many payments asks only once."""
        if (read, args) not in self._read:
            self._read[read, args] = read(*args)
        found: T = self._read[read, args]
        return found

    def read_ahead(self, reads: Iterable[Statement]) -> None:
        """Saves round trips: see `outbox.db.ahead`. Each is from `rows.selecting`."""
        ahead.want(reads)

    def lock(self, model: type[M], *, skip_locked: bool = False, **where: Any) -> list[M]:
        """Locks and tracks the rows that match, as `rows.select` does, in primary key order."""
        with self.locking(model, None if skip_locked else where.get(rows.table(model).pk)):
            found = rows.select(model, lock=True, skip_locked=skip_locked, **where)
        return [self.track(obj) for obj in found]

    def lock_one(self, model: type[M], pk: Any) -> M:
        """The locked object with this key, which may be one that this unit added."""
        known: M | None = self._known.get((model, pk))
        where: dict[str, Any] = {rows.table(model).pk: pk}
        (obj,) = [known] if known else self.lock(model, **where)
        return obj

    @contextmanager
    def locking(self, model: type[models.Model], pk: Any) -> Iterator[None]:
        """Goes around a statement that may wait for a lock. `pk` names its row, if it has one."""
        # A unit that already holds the row's lock must not queue behind threads that want it.
        queues = isinstance(pk, str) and (model, pk) not in self._known
        with waiters.take_turn((model, pk)) if queues else nullcontext():
            yield
        self.now = timezone.now()  # A deadline may have passed while we waited.

    def lock_name(self, name: str) -> None:
        """Locks something that has no row yet, such as an idempotency key.

        The advisory lock is taken with the next query, not here.
        """
        self.send_with_next(f"SELECT pg_advisory_xact_lock({lock_key(name)})")

    def set_lock_timeout(self, timeout: timedelta) -> None:
        """For work that would rather come back to a locked row: see `outages.is_lock_timeout`."""
        self.send_with_next(f"SET LOCAL lock_timeout = {timeout // timedelta(milliseconds=1)}")

    @contextmanager
    def in_index_order(self) -> Iterator[None]:
        """Makes the queries inside it read the head of a queue from its index, and not sort."""
        self.send_with_next(rows.NO_SORTING.sql)
        yield
        self.send_with_next("SET LOCAL enable_sort TO DEFAULT")

    def by_index(self) -> None:
        """For a batch: the rest of the unit scans no table that an index can serve."""
        self._unsent += [setting.sql for setting in rows.BY_INDEX]

    def send_with_next(self, statement: str) -> None:
        """Runs a statement just before the unit's next query, in the same round trip."""
        self._unsent.append(statement)

    def __call__(self, execute: Execute, *query: Any) -> Any:
        """A unit is an execute wrapper, so that the ORM's queries pass through it too."""
        result = execute_after(self._unsent, execute, *query)
        self._unsent.clear()
        return result

    def track(self, obj: M) -> M:
        """Saves whatever changes in `obj` from now on, and returns the unit's copy of it.

        The caller holds its lock, or that of the row that owns it.
        """
        model, pk = type(obj), obj.pk
        if (model, pk) not in self._known:
            self._known[model, pk] = obj
            self._tracked[model].append((obj, rows.table(model).values(obj)))
            for follower, summary in _watched.get(model, {}).items():
                self._as_found.append((follower, obj, summary(obj)))
        known: M = self._known[model, pk]
        return known

    def holds(self, obj: models.Model) -> bool:
        """Whether the unit will save this very object."""
        return self._known.get((type(obj), obj.pk)) is obj

    def held(self, model: type[M], pk: Any) -> M | None:
        """The object with this key, if the unit has locked, tracked or added it."""
        return self._known.get((model, pk))

    def unwritten(self, model: type[M]) -> list[M]:
        """The new objects that no query can see yet."""
        return self._new.get(model, [])

    def has_changes(self) -> bool:
        """Whether anything was added or assigned through this unit."""
        return self._has_written or bool(self._new) or any(self._changes(m) for m in self._tracked)

    def write(self) -> None:
        """Sends the changes so far. Call it before a query that has to see them."""
        for model, subscriber in _subscribers:
            if model in self._new:
                subscriber(self, self._new[model])
        ahead.forget()
        inserts = [rows.table(model).insert(objects) for model, objects in self._new.items()]
        if statements := [*self._updates(), *inserts]:
            rows.execute(*statements)
            self._has_written = True
        for model, objects in self._new.items():
            for obj in objects:
                obj._state.adding, obj._state.db = False, DEFAULT_DB_ALIAS
            if not self._is_finished:
                self._tracked[model] += [(obj, rows.table(model).values(obj)) for obj in objects]
        self._new.clear()

    def finish(self) -> None:
        """The last write, just before the commit."""
        if self.missing:
            raise RuntimeError(f"The unit ended without {', '.join(sorted(self.missing))}.")
        self._tell_followers()
        self._is_finished = True
        self.write()

    def _tell_followers(self) -> None:
        changes: dict[Follower, list[Change]] = defaultdict(list)
        for follower, obj, before in self._as_found:
            if _watched[type(obj)][follower](obj) != before:
                changes[follower].append((obj, before))
        for follower, changed in changes.items():
            follower(self, changed)

    def _updates(self) -> Iterator[Statement]:
        for model in self._tracked:
            if changes := self._changes(model):
                attributes = [name for _, _, names in changes for name in names]
                yield rows.table(model).update([obj for obj, _, _ in changes], attributes)
                if not self._is_finished:
                    for obj, before, _ in changes:
                        before.update(rows.table(model).values(obj))

    def _changes(self, model: type[models.Model]) -> list[tuple[Any, dict[str, Any], list[str]]]:
        """Each changed object, with what it was and the attributes that differ."""
        table = rows.table(model)
        return [
            (obj, before, names)
            for obj, before in self._tracked[model]
            if (now := table.values(obj)) != before
            if (names := [name for name in table.attributes if now[name] != before[name]])
        ]


def lock_key(name: str) -> int:
    """The key of the advisory lock with this name."""
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)


def execute_after(
    statements: list[str], execute: Execute, sql: str, params: Any, many: bool, context: Any
) -> Any:
    """For an execute wrapper: sends `statements` and the query in one round trip."""
    if not statements:
        return execute(sql, params, many, context)
    prefix = "".join(f"{statement};" for statement in statements)
    if many:
        execute(prefix, None, False, context)
        return execute(sql, params, many, context)
    escaped = prefix if params is None else prefix.replace("%", "%%")
    result = execute(escaped + sql, params, many, context)
    skip_result = context["cursor"].nextset
    for _ in statements:
        skip_result()
    return result
