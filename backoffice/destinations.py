"""The providers and endpoints that the outbox calls: their names, and how their work stands."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from backoffice import queue, show
from outbox.models import Entry, Pause
from payments.events.models import Event
from payments.providers.models import Provider
from webhooks.models import Endpoint, Status


class Destinations:
    """Reads what is needed to describe these destinations, in three queries."""

    def __init__(self, ids: Iterable[str]) -> None:
        wanted = set(ids)
        self._providers = dict(Provider.objects.filter(id__in=wanted).values_list("id", "name"))
        self._endpoints = Endpoint.objects.only("url", "status").in_bulk(wanted)
        self._paused = set(Pause.objects.values_list("destination", flat=True))

    def name(self, destination: str) -> str:
        if destination in self._providers:
            return f"provider “{self._providers[destination]}”"
        if destination in self._endpoints:
            return f"endpoint {show.address(self._endpoints[destination].url)}"
        return "everything" if destination == Pause.EVERYTHING else destination

    def link(self, destination: str) -> str:
        if destination in self._providers:
            return show.link(Provider, destination, self._providers[destination])
        if endpoint := self._endpoints.get(destination):
            return show.link(Endpoint, destination, show.address(endpoint.url))
        return self.name(destination)

    def is_paused(self, destination: str) -> bool:
        return bool(self._paused & {destination, Pause.EVERYTHING})

    def switched_off(self, destination: str) -> str:
        """`disabled` or `deleted`, for an endpoint whose deliveries the worker skips."""
        endpoint = self._endpoints.get(destination)
        return endpoint.status.lower() if endpoint and endpoint.status != Status.ACTIVE else ""


@dataclass(frozen=True)
class Health:
    id: str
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
            named = each, known.name(each), known.link(each)
            found.append(
                Health(*named, each in paused, backlog.waiting, backlog.failing, now - due_since)
            )
    return sorted(found, key=lambda one: (-one.lag, one.name, one.id))


def describe(entries: list[Any]) -> Destinations:
    """Gives each entry `to` (a link), `paused`, and `undeliverable`: why it would be skipped."""
    known = Destinations(entry.destination for entry in entries)
    wanted = {entry.payload["event"] for entry in entries if "event" in entry.payload}
    purged = wanted - set(Event.objects.filter(id__in=wanted).values_list("id", flat=True))
    for entry in entries:
        entry.to, entry.paused = known.link(entry.destination), known.is_paused(entry.destination)
        if state := known.switched_off(entry.destination):
            entry.undeliverable = f"Its endpoint is {state}, so nothing would be sent."
        elif entry.payload.get("event") in purged:
            entry.undeliverable = "Its event has been purged, so there is nothing to send."
        else:
            entry.undeliverable = ""
    return known


def described(entry: Entry) -> Any:
    if not hasattr(entry, "undeliverable"):
        describe([entry])
    return entry
