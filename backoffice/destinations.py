"""The providers and endpoints that the outbox calls: their names, and how their work stands."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from backoffice import queue, show, wording
from outbox.models import Entry, Pause
from payments.events.models import Event
from payments.providers import movements, notifications
from payments.providers.models import Provider
from webhooks.models import Endpoint, Status
from webhooks.sending import EventPayload

WORRYING_LAG = timedelta(seconds=30)
# A provider has two more queues, so that reading from it never delays a payment.
_QUEUES = {notifications.QUEUE_PREFIX: "notifications", movements.QUEUE_PREFIX: "reading"}


class Destinations:
    """Reads what is needed to describe these destinations, in three queries."""

    def __init__(self, ids: Iterable[str]) -> None:
        wanted = {_owner(each) for each in ids}
        self._providers = Provider.objects.only("name", "merchant").in_bulk(wanted)
        self._endpoints = Endpoint.objects.only("url", "status", "merchant").in_bulk(wanted)
        self._paused = set(Pause.objects.values_list("destination", flat=True))

    def record(self, destination: str) -> Provider | Endpoint | None:
        return self._providers.get(_owner(destination)) or self._endpoints.get(destination)

    def name(self, destination: str) -> str:
        match self.record(destination):
            case Provider(id=own, name=name):
                purpose = _QUEUES.get(destination.removesuffix(own))
                return f"provider “{name}”" + (f" ({purpose})" if purpose else "")
            case Endpoint(url=url):
                return f"endpoint {show.address(url)}"
        return "everything" if destination == Pause.EVERYTHING else show.words(destination)

    def link(self, destination: str) -> str:
        record, name = self.record(destination), wording.sentence(self.name(destination))
        return show.link(type(record), record.id, name) if record else name

    def is_paused(self, destination: str) -> bool:
        reads_from = destination.removeprefix(movements.QUEUE_PREFIX)
        return bool(self._paused & {destination, reads_from, Pause.EVERYTHING})

    def switched_off(self, destination: str) -> str:
        """`disabled` or `deleted`, for an endpoint whose deliveries the worker skips."""
        endpoint = self._endpoints.get(destination)
        return endpoint.status.lower() if endpoint and endpoint.status != Status.ACTIVE else ""


def _owner(destination: str) -> str:
    prefix = next((each for each in _QUEUES if destination.startswith(each)), "")
    return destination.removeprefix(prefix)


@dataclass
class Health:
    id: str
    merchant_id: str
    name: str
    link: str
    paused: bool
    waiting: int
    retrying: int
    lag: timedelta  # How long its oldest due work has waited for a worker.

    @property
    def is_unhealthy(self) -> bool:
        return self.paused or bool(self.retrying)


def health() -> list[Health]:
    """Of each destination that is paused or has work to be sent. The longest lag comes first."""
    backlogs, paused = queue.backlogs(), set(Pause.objects.values_list("destination", flat=True))
    known, now, found = Destinations([*backlogs, *paused]), timezone.now(), []
    for each in {*backlogs, *paused}:
        if each in paused or not known.switched_off(each):
            backlog = backlogs.get(each, queue.Backlog())
            due_since = now if known.is_paused(each) else backlog.due_since or now
            merchant_id = getattr(known.record(each), "merchant_id", "")
            named = each, merchant_id, known.name(each), known.link(each)
            found.append(
                Health(*named, each in paused, backlog.waiting, backlog.failing, now - due_since)
            )
    return sorted(found, key=lambda one: (-one.lag, one.name, one.id))


def describe(entries: list[Any]) -> Destinations:
    """Gives each entry `to` (a link), `paused`, and `undeliverable`: why it would be skipped."""
    known = Destinations(entry.destination for entry in entries)
    events = {entry: it.event for entry in entries if (it := EventPayload.if_valid(entry))}
    kept = set(Event.objects.filter(id__in=events.values()).values_list("id", flat=True))
    for entry in entries:
        entry.to, entry.paused = known.link(entry.destination), known.is_paused(entry.destination)
        if state := known.switched_off(entry.destination):
            entry.undeliverable = f"Its endpoint is {state}, so nothing would be sent."
        elif entry in events and events[entry] not in kept:
            entry.undeliverable = "Its event has been purged, so there is nothing to send."
        else:
            entry.undeliverable = ""
    return known


def described(entry: Entry) -> Any:
    if not hasattr(entry, "undeliverable"):
        describe([entry])
    return entry
