"""Adding a provider account and changing its settings. Secrets go in, and never come back out."""

from typing import Any

from django import forms

from backoffice.actions.base import Action, Done, Values
from backoffice.actions.set_up import Adding
from backoffice.roles import Right
from outbox.db.units import Unit
from payments.base.errors import invalid
from payments.providers import accounts, drivers
from payments.providers.models import Kind, Provider


class AddProvider(Adding):
    name, label, adds = "add-provider", "Add a provider", Provider

    def fields(self, target: None) -> dict[str, forms.Field]:
        return {
            **super().fields(target),
            "name": forms.CharField(
                max_length=64, help_text="What the merchant's requests call it."
            ),
            "kind": forms.ChoiceField(choices=Kind),
            "driver": forms.ChoiceField(choices=[(name, name) for name in drivers.names()]),
            **_setting_fields(),
        }

    def preview(self, target: None, values: Values) -> list[str]:
        return ["Add a provider account. The first of its kind becomes the merchant's default."]

    def perform(self, unit: Unit, target: None, values: Values) -> Done:
        provider = accounts.add(
            unit,
            values["merchant"].id,
            values["name"],
            kind=Kind(values["kind"]),
            driver=values["driver"],
            settings=_settings(values),
        )
        return Done(f"Added the provider {provider.name}.", provider)


class ChangeSettings(Action[Provider]):
    name, label, right, model = "change-provider", "Change settings", Right.SET_UP, Provider

    def unavailable_reason(self, target: Provider, actor: str) -> str:
        return "The house has no settings." if target.driver == Provider.HOUSE else ""

    def fields(self, target: Provider) -> dict[str, forms.Field]:
        return _setting_fields()

    def preview(self, target: Provider, values: Values) -> list[str]:
        return [f"Replace the settings of {target.name} that you fill in, and keep the others."]

    def perform(self, unit: Unit, target: Provider, values: Values) -> Done:
        changes = _settings(values)
        if not changes:
            raise invalid("settings", "Fill in at least one setting.")
        if "base_url" in changes and "secret" not in changes:
            # Or pointing it at a server of one's own would be a way to read the secret.
            raise invalid("secret", "Enter the secret again to send it to a new address.")
        accounts.change_settings(unit, target.id, changes)
        return Done(f"Changed {', '.join(sorted(changes))} of {target.name}.")


class _WriteOnly(forms.PasswordInput):
    def __init__(self) -> None:
        super().__init__({"autocomplete": "new-password"}, render_value=False)


class _Unechoed(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


def _setting_fields() -> dict[str, forms.Field]:
    def text(hint: str, **options: Any) -> forms.Field:
        return forms.CharField(required=False, max_length=4096, help_text=hint, **options)

    return {
        "secret": text("Never shown again, not even after an error here.", widget=_WriteOnly()),
        "base_url": text("Needed for a connector.", label="Base URL"),
        "webhook_secret": text("Stripe only.", widget=_WriteOnly()),
        "financial_account": text("Stripe payouts only."),
        "location_id": text("Square only."),
        "other": forms.JSONField(
            label="Other settings",
            required=False,
            widget=_Unechoed({"rows": 2}),
            help_text='As JSON, such as {"minimum_amount": {"EUR": 50}}. A null removes one.',
        ),
    }


def _settings(values: Values) -> dict[str, Any]:
    other = values["other"] or {}
    if not isinstance(other, dict):
        raise invalid("other", "The other settings are a JSON object.")
    named = _setting_fields().keys() - {"other"}
    return {**other, **{name: values[name] for name in named if values[name]}}
