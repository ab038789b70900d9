"""Webhook endpoints. What is typed goes through the API's own checks."""

from typing import Any

from django import forms

from backoffice import show
from backoffice.actions.base import Action, Done, Values
from backoffice.actions.set_up import AddForMerchant
from backoffice.roles import Right
from outbox.db.units import Unit
from payments.api.serializers import read
from payments.events import catalog
from webhooks import endpoints
from webhooks.models import Endpoint, Status
from webhooks.serializers import EndpointChanges, NewEndpoint


class AddEndpoint(AddForMerchant):
    name, label, adds = "add-endpoint", "Add an endpoint", Endpoint

    def fields(self, target: None) -> dict[str, forms.Field]:
        url = forms.CharField(label="URL", max_length=1000)
        return {**super().fields(target), "url": url, "events": _events(None)}

    def preview(self, target: None, values: Values) -> list[str]:
        return ["Send the merchant's events to a URL. Its signing secret is shown once."]

    def perform(self, unit: Unit, target: None, values: Values) -> Done:
        clean = read(NewEndpoint, {"url": values["url"], "events": values["events"] or None})
        made = endpoints.create(unit, values["merchant"].id, **clean)
        return Done(f"Added the endpoint {show.address(made.url)}.", made, made.secret.reveal())


class OnEndpoint(Action[Endpoint]):
    model, right = Endpoint, Right.SET_UP

    def unavailable_reason(self, target: Endpoint, actor: str) -> str:
        return "It has been deleted." if target.status == Status.DELETED else ""

    def lock(self, unit: Unit, target: Endpoint) -> Endpoint:
        return unit.lock_one(Endpoint, target.id)


class ChangeEndpoint(OnEndpoint):
    name, label = "change-endpoint", "Change"

    def fields(self, target: Endpoint) -> dict[str, forms.Field]:
        statuses = [(status, status.label) for status in (Status.ACTIVE, Status.DISABLED)]
        return {
            "url": forms.CharField(label="New URL", max_length=1000, required=False),
            "status": forms.ChoiceField(choices=statuses, initial=target.status),
            "events": _events(target.events),
        }

    def preview(self, target: Endpoint, values: Values) -> list[str]:
        return [
            f"Change {show.address(target.url)}. Webhooks that are waiting follow a new URL.",
            "A disabled endpoint misses its events. To hold them back instead, pause it.",
        ]

    def perform(self, unit: Unit, target: Endpoint, values: Values) -> Done:
        typed: dict[str, Any] = {name: values[name] or None for name in ("url", "status", "events")}
        endpoints.update(target, **read(EndpointChanges, typed))
        events = show.listed(target.events) if target.events else "all events"
        now = f"{show.address(target.url)}, {target.status.lower()}, with {events}"
        return Done(f"Changed the endpoint: {now}.")


class RotateSecret(OnEndpoint):
    name, label = "rotate-secret", "Rotate secret"

    def preview(self, target: Endpoint, values: Values) -> list[str]:
        overlap = show.span(endpoints.OVERLAP)
        return [f"Make a new secret, which is shown once. The old one signs too, for {overlap}."]

    def perform(self, unit: Unit, target: Endpoint, values: Values) -> Done:
        endpoints.rotate_secret(unit, target)
        return Done("Rotated the signing secret.", secret=target.secret.reveal())


class DeleteEndpoint(OnEndpoint):
    name, label = "delete-endpoint", "Delete"
    dangerous = True

    def preview(self, target: Endpoint, values: Values) -> list[str]:
        return [f"{show.address(target.url)} gets no more webhooks, not even those that wait."]

    def perform(self, unit: Unit, target: Endpoint, values: Values) -> Done:
        endpoints.delete(unit, target)
        return Done("Deleted the endpoint.")


def _events(chosen: list[str] | None) -> forms.Field:
    return forms.MultipleChoiceField(
        choices=[(name, name) for name in sorted(catalog.TYPES)],
        initial=chosen,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, it is sent all of them.",
    )
