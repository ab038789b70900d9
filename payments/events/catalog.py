"""The types of event. Each app declares its own, and all are known once Django has started."""

from dataclasses import dataclass

from payments.api.serializers import SerializerClass


@dataclass(frozen=True)
class EventType:
    name: str
    serializer: SerializerClass  # Shows the event's `data`.


TYPES: dict[str, EventType] = {}


def declare(name: str, serializer: SerializerClass) -> EventType:
    TYPES[name] = EventType(name, serializer)
    return TYPES[name]
