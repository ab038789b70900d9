"""The database's copy of a model's state machine, made from its django-fsm transitions."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import pgtrigger
from django.db import models

M = TypeVar("M", bound=type[models.Model])


def edges(model: type[models.Model]) -> set[tuple[str, str]]:
    """Every change of `status` that one transition makes."""
    transitions = cast("Any", model._meta.get_field("status")).get_all_transitions(model)
    return {(str(t.source), str(t.target)) for t in transitions if t.source != t.target}


def guarded(model: M) -> M:
    """Has PostgreSQL refuse to delete a row, or to give it a status that it cannot reach."""
    reachable = edges(model)
    # A unit of work may make several transitions before it writes.
    while further := {(a, d) for a, b in reachable for c, d in reachable if b == c} - reachable:
        reachable |= further
    register: Callable[[M], M] = pgtrigger.register(
        pgtrigger.FSM(
            name="legal_status",
            field="status",
            transitions=sorted((a, b) for a, b in reachable if a != b),
            condition=pgtrigger.Condition("OLD.status <> NEW.status"),
        ),
        pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete),
    )
    return register(model)


def append_only() -> pgtrigger.Protect:
    """A trigger for `Meta.triggers`."""
    return pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)
