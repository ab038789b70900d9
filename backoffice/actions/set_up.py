"""Merchants and their API keys."""

from typing import Any

from django import forms

from backoffice.actions.base import Action, Done, Values
from backoffice.filters import MerchantField
from backoffice.roles import Right
from outbox.db.units import Unit
from payments.merchants import operations as merchants
from payments.merchants.models import ApiKey, Merchant


class Adding(Action[None]):
    """Adds a record that belongs to a merchant."""

    right = Right.SET_UP

    def fields(self, target: None) -> dict[str, forms.Field]:
        return {"merchant": MerchantField()}


class AddMerchant(Action[None]):
    name, label, right, adds = "add-merchant", "Add a merchant", Right.SET_UP, Merchant

    def fields(self, target: None) -> dict[str, forms.Field]:
        hint = "Such as Europe/Paris. Daily and monthly limits start at its midnight."
        return {
            "name": forms.CharField(max_length=200),
            "time_zone": forms.CharField(max_length=64, initial="UTC", help_text=hint),
        }

    def preview(self, target: None, values: Values) -> list[str]:
        return ["Add a merchant, with a first API key. A merchant is never deleted."]

    def perform(self, unit: Unit, target: None, values: Values) -> Done:
        merchant = merchants.create(unit, values["name"], time_zone=values["time_zone"])
        key = merchants.issue_key(unit, merchant)
        return Done(f"Added {merchant.name}, with the API key ending {key[-4:]}.", merchant, key)


class IssueKey(Adding):
    name, label, adds = "issue-key", "Issue an API key", ApiKey

    def identity(self, values: Values) -> dict[str, Any]:
        return dict(values)  # Two keys for one merchant differ only in what they are for.

    def preview(self, target: None, values: Values) -> list[str]:
        return ["Make a new key, which is shown once. The merchant's other keys keep working."]

    def perform(self, unit: Unit, target: None, values: Values) -> Done:
        key = merchants.issue_key(unit, values["merchant"])
        return Done(f"Issued the API key ending {key[-4:]}.", values["merchant"], key)


class RevokeKey(Action[ApiKey]):
    name, label, right, model = "revoke-key", "Revoke", Right.SET_UP, ApiKey
    dangerous = True

    def unavailable_reason(self, target: ApiKey, actor: str) -> str:
        return "It is already revoked." if target.revoked_at else ""

    def preview(self, target: ApiKey, values: Values) -> list[str]:
        return [f"Every request with the key ending {target.last4} is refused from now on."]

    def perform(self, unit: Unit, target: ApiKey, values: Values) -> Done:
        merchants.revoke_key(unit, target.id)
        return Done(f"Revoked the API key ending {target.last4}.")
