"""Fee rules and limits. What is typed goes through the API's own checks."""

from typing import Any

from django import forms

from backoffice import wording
from backoffice.actions import amounts
from backoffice.actions.base import Action, Done, Values
from backoffice.actions.set_up import Adding
from backoffice.roles import Right
from intents import fees
from intents.channels import CHANNELS
from intents.inputs import FeeRuleInput
from intents.models import FeeRule, Timing
from outbox.db.units import Unit
from payments.api import fields
from payments.api.serializers import read
from payments.ledger import limits
from payments.ledger.models import Limit
from payments.ledger.serializers import LimitInput


class AddFeeRule(Adding):
    name, label, adds = "add-fee-rule", "Add a fee rule", FeeRule

    def fields(self, target: None) -> dict[str, forms.Field]:
        return {
            **super().fields(target),
            "channel": forms.ChoiceField(choices=[(c, wording.channel(c)) for c in CHANNELS]),
            "currency": forms.CharField(max_length=8, help_text="Such as EUR."),
            "timing": forms.ChoiceField(choices=Timing),
            "to_account": forms.CharField(label="Paid to", help_text="The id of a wallet."),
            "fixed": _amount("Fixed part", required=False),
            "basis_points": forms.IntegerField(required=False, help_text="100 is 1%."),
            "min_fee": _amount("At least", required=False),
            "max_fee": _amount("At most", required=False),
        }

    def preview(self, target: None, values: Values) -> list[str]:
        return ["Charge a fee on new intents of a channel, on top of its other rules."]

    def perform(self, unit: Unit, target: None, values: Values) -> Done:
        asked = read(FeeRuleInput, _for_the_api(values, "fixed", "min_fee", "max_fee"))
        rule = fees.create(unit, values["merchant"].id, **asked)
        return Done(f"Added a fee of {wording.fee(rule)}.", rule)


class AddLimit(Adding):
    name, label, adds = "add-limit", "Add a limit", Limit

    def fields(self, target: None) -> dict[str, forms.Field]:
        return {
            **super().fields(target),
            "tier": forms.CharField(initial="standard"),
            "currency": forms.CharField(max_length=8, help_text="Such as EUR."),
            "max_amount": _amount("At most"),
            "period": forms.ChoiceField(label="Per", choices=Limit.Period),
            "action": forms.ChoiceField(label="Above that", choices=Limit.Action),
        }

    def preview(self, target: None, values: Values) -> list[str]:
        return ["Limit what may leave each wallet of a tier, fees included."]

    def perform(self, unit: Unit, target: None, values: Values) -> Done:
        asked = read(LimitInput, _for_the_api(values, "max_amount"))
        limit = limits.create(unit, values["merchant"].id, **asked)
        return Done(f"Added a limit of {wording.limit(limit)}.", limit)


class Removing(Action[Any]):
    label, right = "Remove", Right.SET_UP
    dangerous = True

    def subject(self, target: Any) -> str:
        return str(target.merchant_id)

    def back(self, target: Any) -> str:
        return self.list_url()


class RemoveFeeRule(Removing):
    name, model = "remove-fee-rule", FeeRule

    def preview(self, target: FeeRule, values: Values) -> list[str]:
        return [f"Stop charging {wording.fee(target)}. Intents that exist keep their fees."]

    def perform(self, unit: Unit, target: FeeRule, values: Values) -> Done:
        fees.delete(unit, target.merchant_id, target.id)
        return Done(f"Removed the fee of {wording.fee(target)}.")


class RemoveLimit(Removing):
    name, model = "remove-limit", Limit

    def preview(self, target: Limit, values: Values) -> list[str]:
        return [f"Lift the limit of {wording.limit(target)}."]

    def perform(self, unit: Unit, target: Limit, values: Values) -> Done:
        limits.delete(unit, target.merchant_id, target.id)
        return Done(f"Removed the limit of {wording.limit(target)}.")


def _amount(label: str, **options: Any) -> forms.Field:
    return forms.CharField(label=label, max_length=32, help_text="Such as 12.50.", **options)


def _for_the_api(values: Values, *money: str) -> dict[str, Any]:
    currency = fields.Currency().run_validation(values["currency"])
    given = {name: value for name, value in values.items() if value not in ("", None)}
    minor = {n: amounts.minor_units(given[n], currency) for n in money if n in given}
    return {n: value for n, value in (given | minor).items() if n not in ("merchant", "reason")}
