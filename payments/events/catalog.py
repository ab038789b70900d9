"""The types of event. Each app declares its own, and all are known once Django has started."""

from dataclasses import dataclass

from payments.api.serializers import Shape


@dataclass(frozen=True)
class EventType:
    name: str
    shape: Shape  # Shows the event's `data`.


TYPES: dict[str, EventType] = {}


def declare(name: str, shape: Shape) -> EventType:
    TYPES[name] = EventType(name, shape)
    return TYPES[name]
