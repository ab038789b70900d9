"""Pausing and resuming what the outbox calls, and sending webhooks again."""

from config.backoffice import show, subjects, wording
from config.backoffice.actions.base import Action, Done, Terms
from config.backoffice.roles import Right
from outbox import entries
from outbox.models import Entry, Pause, State
from outbox.units import Unit
from payments.providers.models import Provider
from webhooks import deliveries, endpoints
from webhooks.models import Endpoint, Status

Destination = Provider | Endpoint


class Pausing(Action[Destination]):
    label, right = "Pause", Right.PAUSE

    def obstacle(self, target: Destination, actor: str) -> str:
        if isinstance(target, Endpoint) and target.status == Status.DELETED:
            return "It has been deleted."
        return "It is already paused." if _is_paused(target) else ""

    def preview(self, target: Destination, terms: Terms) -> list[str]:
        lines = [f"Stop calling {_name(target)}. Its work waits, and uses up no retries."]
        if isinstance(target, Provider):
            lines.append("Its payments wait too, and may expire. So does money on its way back.")
        return lines

    def perform(self, unit: Unit, target: Destination, terms: Terms) -> Done:
        entries.pause(unit, target.id, reason=terms["reason"])
        return Done(f"Paused {_name(target)}.")


class Resuming(Action[Destination]):
    label, right = "Resume", Right.PAUSE

    def obstacle(self, target: Destination, actor: str) -> str:
        return "" if _is_paused(target) else "It is not paused."

    def preview(self, target: Destination, terms: Terms) -> list[str]:
        return [f"Call {_name(target)} again, starting with the work that has waited."]

    def perform(self, unit: Unit, target: Destination, terms: Terms) -> Done:
        entries.resume(unit, target.id)
        return Done(f"Resumed {_name(target)}.")


class PauseProvider(Pausing):
    name, model = "pause-provider", Provider


class ResumeProvider(Resuming):
    name, model = "resume-provider", Provider


class PauseEndpoint(Pausing):
    name, model = "pause-endpoint", Endpoint


class ResumeEndpoint(Resuming):
    name, model = "resume-endpoint", Endpoint


class Redeliver(Action[Entry]):
    name, label, right, model = "redeliver", "Redeliver", Right.REDELIVER, Entry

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

    def subject(self, target: Entry) -> str:
        return target.subject

    def back(self, target: Entry) -> str:
        return subjects.url(target.subject) or super().back(target)


class OnEndpoint(Action[Endpoint]):
    model, right = Endpoint, Right.SET_UP

    def obstacle(self, target: Endpoint, actor: str) -> str:
        return "It has been deleted." if target.status == Status.DELETED else ""

    def lock(self, unit: Unit, target: Endpoint) -> Endpoint:
        return unit.lock_one(Endpoint, target.id)


class RedeliverFailed(OnEndpoint):
    name, label, right = "redeliver-failed", "Redeliver failed", Right.REDELIVER

    def obstacle(self, target: Endpoint, actor: str) -> str:
        return "" if target.status == Status.ACTIVE else f"It is {show.words(target.status)}."

    def preview(self, target: Endpoint, terms: Terms) -> list[str]:
        most = deliveries.MOST_REDELIVERED
        return [f"Send {_name(target)} the oldest {most:,} webhooks that failed, again."]

    def perform(self, unit: Unit, target: Endpoint, terms: Terms) -> Done:
        deliveries.redeliver(unit, target)
        return Done("Redelivered the webhooks that had failed.")


def _is_paused(destination: Destination) -> bool:
    return Pause.objects.filter(destination=destination.id).exists()


def _name(destination: Destination) -> str:
    if isinstance(destination, Endpoint):
        return show.address(destination.url)
    return f"provider “{destination.name}”"
