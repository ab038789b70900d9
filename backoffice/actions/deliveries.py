"""Sending one webhook again."""

from backoffice import wording
from backoffice.actions.base import Done, Terms
from backoffice.actions.entries import OnEntry
from backoffice.roles import Right
from outbox.db.units import Unit
from outbox.models import Entry, State
from webhooks import deliveries, endpoints


class Redeliver(OnEntry):
    name, label, right = "redeliver", "Redeliver", Right.REDELIVER

    def obstacle(self, target: Entry, actor: str) -> str:
        if target.action != deliveries.ACTION:
            return "Only a webhook can be redelivered."
        queued = target.state == State.LIVE and not target.failures
        return "It is already on its way." if queued else ""

    def preview(self, target: Entry, terms: Terms) -> list[str]:
        return [
            f"Send the {wording.call(target)} for {target.subject} again, now.",
            "It keeps its event's id, so a receiver that already has it can tell.",
        ]

    def perform(self, unit: Unit, target: Entry, terms: Terms) -> Done:
        endpoint = endpoints.lock(unit, target.merchant_id, target.destination)
        deliveries.redeliver(unit, endpoint, event_id=target.payload["event"])
        return Done(f"Redelivered the {wording.call(target)}.")
