"""Runs a request's operation in a unit of work, once for each idempotency key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import structlog
from django.db import connection, models

from outbox.db import outages, rows, units
from outbox.db.units import Unit
from payments.api import idempotency
from payments.api.groups import Groups
from payments.api.idempotency import KeyedRequest
from payments.base.errors import Refusal

log = structlog.get_logger(__name__)

# Several requests do not wait for one's lock. They part, and then only that one waits.
_SHARED_LOCK_TIMEOUT = timedelta(milliseconds=25)


@dataclass(frozen=True, slots=True)
class Write:
    actor: str
    operation: Callable[[Unit], models.Model]
    keyed: KeyedRequest | None
    key_required: bool  # Otherwise the key is stored only if something changed.
    reads: Sequence[rows.Statement]


def run(write: Write, *, shared: bool = False) -> Any:
    """The operation's object, a refusal that was committed, or the record of an earlier request.

    If `shared`, it goes into one unit with the same caller's simultaneous writes. Should any of
    them fail, that unit is rolled back, and each is run alone.
    """
    outcome = _groups.run(write.actor, write) if shared else None
    return outcome or _run_in_one_unit([write])[0]


def _run_together(writes: list[Write]) -> Sequence[Any]:
    """Gives None for those that have to run alone. An outage fails them all."""
    if len(writes) == 1:
        return _run_in_one_unit(writes)
    # A repeated key would fail the insert, which PostgreSQL would log with everyone's data.
    if len({write.keyed and write.keyed.id for write in writes}) == len(writes):
        try:
            return _run_in_one_unit(writes)
        except Exception as error:
            if not connection.is_usable():
                raise
            if not (isinstance(error, Refusal) or outages.is_lock_timeout(error)):
                log.exception("shared unit failed", requests=len(writes))
    return [None] * len(writes)


def _run_in_one_unit(writes: list[Write]) -> list[Any]:
    with units.begin(writes[0].actor) as unit:
        if len(writes) > 1:
            unit.set_lock_timeout(_SHARED_LOCK_TIMEOUT)
            unit.by_index()
        unit.read_ahead(read for write in writes for read in write.reads)
        previous = idempotency.find_previous(unit, [w.keyed for w in writes if w.keyed])
        return [(w.keyed and previous.get(w.keyed)) or _perform(unit, w) for w in writes]


def _perform(unit: Unit, write: Write) -> models.Model | Refusal:
    outcome: models.Model | Refusal
    try:
        outcome = write.operation(unit)
    except Refusal as refusal:
        if not refusal.kept:
            raise
        outcome = refusal
    if write.keyed and (write.key_required or unit.has_changes()):
        write.keyed.store(unit, outcome)
    return outcome


_groups = Groups(_run_together)
