"""Sending webhooks again."""

from backoffice import show, wording
from backoffice.actions.base import Done, Values
from backoffice.actions.endpoints import OnEndpoint
from backoffice.actions.entries import OnEntry
from backoffice.roles import Right
from outbox.db.units import Unit
from outbox.models import Entry, State
from webhooks import deliveries, endpoints
from webhooks.models import Endpoint, Status


class Redeliver(OnEntry):
    name, label, right = "redeliver", "Redeliver", Right.REDELIVER

    def unavailable_reason(self, target: Entry, actor: str) -> str:
        if target.action != deliveries.ACTION:
            return "Only a webhook can be redelivered."
        queued = target.state == State.LIVE and not target.failures
        return "It is already on its way." if queued else ""

    def preview(self, target: Entry, values: Values) -> list[str]:
        return [
            f"Send the {wording.call(target)} for {target.subject} again, now.",
            "It keeps its event's id, so a receiver that already has it can tell.",
        ]

    def perform(self, unit: Unit, target: Entry, values: Values) -> Done:
        endpoint = endpoints.lock(unit, target.merchant_id, target.destination)
        deliveries.redeliver(unit, endpoint, event_id=target.payload["event"])
        return Done(f"Redelivered the {wording.call(target)}.")


class RedeliverFailed(OnEndpoint):
    name, label, right = "redeliver-failed", "Redeliver failed", Right.REDELIVER

    def unavailable_reason(self, target: Endpoint, actor: str) -> str:
        return "" if target.status == Status.ACTIVE else f"It is {show.words(target.status)}."

    def preview(self, target: Endpoint, values: Values) -> list[str]:
        most = deliveries.MOST_REDELIVERED
        return [f"Send {show.address(target.url)} the oldest {most:,} webhooks that failed, again."]

    def perform(self, unit: Unit, target: Endpoint, values: Values) -> Done:
        deliveries.redeliver(unit, target)
        return Done("Redelivered the webhooks that had failed.")
