"""What every way of sending events through the outbox shares.

An entry holds only its event's id. The event's stored text is what is sent, so every try carries
the same bytes.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from outbox import entries
from outbox.db import rows
from outbox.db.units import Unit
from outbox.handlers import Call, Handler, Payload, Result, Verdict
from outbox.models import Entry, State
from payments.events.models import Event

Send = Callable[[Entry, Event], Result]


@dataclass(frozen=True, kw_only=True)
class EventPayload(Payload):
    event: str


def enqueue(unit: Unit, action: str, event: Event, *, key: str, destination: str) -> None:
    entries.enqueue(
        unit,
        action,
        key=key,
        merchant_id=event.merchant_id,
        destination=destination,
        subject=event.subject,
        reason=event.type,
        payload=EventPayload(event=event.id).as_json(),
    )


class EventHandler(Handler[object]):
    background = True

    @abstractmethod
    def sender(self, entries: list[Entry]) -> Send:
        """Reads what a batch needs, and returns the function that sends one of its events."""

    def prepare(self, entries: list[Entry]) -> list[Call]:
        ids = {entry.key: EventPayload.of(entry).event for entry in entries}
        found = rows.select(Event, id=list(ids.values()))
        events, send = {event.id: event for event in found}, self.sender(entries)
        return [partial(_try, send, entry, events.get(ids[entry.key])) for entry in entries]

    def moves_money(self, entry: Entry) -> bool:
        return False


def skipped(detail: str) -> Result:
    return Result(Verdict.DONE, "skipped", detail, sent=False)


def _try(send: Send, entry: Entry, event: Event | None) -> Result:
    if entry.state != State.LIVE:
        return Result(Verdict.RETRY, "not_sent", "There is nothing to look up.", sent=False)
    return send(entry, event) if event else skipped("The event has been purged.")
