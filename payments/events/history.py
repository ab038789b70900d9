"""Makes a change of status, and puts it on record in the same unit of work."""

from collections.abc import Callable
from typing import Any

import orjson

from outbox.db.units import Unit
from payments.api.serializers import show, timestamp
from payments.base import guards, ids
from payments.events.catalog import EventType
from payments.events.models import Event, Transition, Versioned


def create(unit: Unit, obj: Any, *, within: Versioned | None = None, reason: str = "") -> None:
    """Adds a new object that has a `status`, with the first row of its history."""
    unit.add(obj)
    _note(unit, obj, within or obj, None, reason)


def transition(
    unit: Unit,
    method: Callable[[], object],
    *,
    within: Versioned | None = None,
    reason: str = "",
    event: EventType | None = None,
) -> None:
    """Calls a django-fsm transition, given as a bound method such as `session.complete`.

    `within` is the object whose history and version a part shares, such as a leg's session. Set
    the object's other fields first, since the event shows it as it is now.

    The unit commits only with the event that the transition declares: pass it here, or `announce`
    it once the object is as the event should show it.
    """
    obj = method.__self__  # type: ignore[attr-defined]
    if not unit.holds(obj):
        raise guards.UnrecordedChange(f"The unit would not save {obj.pk}: lock or track it first.")
    source = obj.status
    guards.change(obj, method)
    if declared := guards.events(obj._meta.model).get((method.__name__, source)):
        unit.missing.add(f"the event {declared} of {obj.pk}")
    _note(unit, obj, within or obj, source, reason)
    if event:
        _add_event(unit, event, obj, obj.pk)


def amend(obj: Any, *, within: Versioned | None = None, **shown: Any) -> None:
    """Sets fields that merchants see. If that is news, the version rises, with no event."""
    for name, value in shown.items():
        if getattr(obj, name) != value:
            setattr(obj, name, value)
            (within or obj).version += 1


def announce(unit: Unit, event: EventType, obj: Versioned, *, subject: str = "") -> None:
    """Records an event that comes with no change of status."""
    obj.version += 1
    _add_event(unit, event, obj, subject or obj.pk)


def _note(unit: Unit, obj: Any, whole: Versioned, source: str | None, reason: str) -> None:
    whole.version += 1
    unit.create(
        Transition,
        merchant_id=whole.merchant_id,
        subject=whole.pk,
        object_id=obj.pk,
        source=source,
        target=obj.status,
        reason=reason,
        actor=unit.actor,
        created_at=unit.now,
    )


def _add_event(unit: Unit, event: EventType, obj: Versioned, subject: str) -> None:
    unit.missing.discard(f"the event {event.name} of {obj.pk}")
    event_id = ids.new("evt")
    envelope = {
        "id": event_id,
        "type": event.name,
        "timestamp": timestamp(unit.now),
        "data": show(event.serializer, obj),
    }
    unit.create(
        Event,
        id=event_id,
        merchant_id=obj.merchant_id,
        type=event.name,
        object_id=obj.pk,
        subject=subject,
        payload=orjson.dumps(envelope).decode(),
        created_at=unit.now,
    )
