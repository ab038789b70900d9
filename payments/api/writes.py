"""Runs a request's operation in a unit of work, once for each idempotency key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import models

from outbox.db import rows, units
from outbox.db.units import Unit
from payments.api import idempotency
from payments.api.groups import Groups
from payments.api.idempotency import KeyedRequest
from payments.base.errors import Refusal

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

    If `shared`, one caller's simultaneous writes go into one unit. Should any of them fail, that
    unit is rolled back and each is run alone. If its commit was only not heard, their keys tell.
    """
    return _groups.run(write.actor, write) if shared else _run_in_one_unit([write])[0]


def _run_in_one_unit(writes: list[Write]) -> list[Any]:
    with units.begin(writes[0].actor) as unit:
        if len(writes) > 1:
            unit.set_lock_timeout(_SHARED_LOCK_TIMEOUT)
            unit.by_index()
        unit.read_ahead(read for write in writes for read in write.reads)
        previous = idempotency.find_previous(unit, [w.keyed for w in writes if w.keyed])
        return [previous.get(write.keyed) or _perform(unit, write) for write in writes]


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


_groups = Groups(_run_in_one_unit)
