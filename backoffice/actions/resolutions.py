"""Entering by hand what a provider's API would not say."""

from django import forms

from backoffice import wording
from backoffice.actions.base import Done, Values
from backoffice.actions.dead_letters import OnDeadLetter
from backoffice.roles import Right
from outbox.db.units import Unit
from outbox.models import Cause, Entry
from payments.providers import resolutions, work


class Resolve(OnDeadLetter):
    name, label, right = "resolve", "Resolve", Right.RESOLVE
    dangerous = True

    def unfit(self, entry: Entry) -> str:
        if entry.action not in work.TYPES:
            return "Only work that moves money can be resolved."
        if entry.cause == Cause.REFUSED:
            return "Its answer is known: it was refused. Replay it, or repay it by hand."
        return ""

    def fields(self, target: Entry) -> dict[str, forms.Field]:
        outcomes = [("succeeded", "It succeeded"), ("declined", "It failed, or never arrived")]
        return {
            "outcome": forms.ChoiceField(
                label="The provider's final answer", choices=outcomes, widget=forms.RadioSelect
            ),
            "reference": forms.CharField(
                label="The provider's reference",
                required=False,
                max_length=255,
                help_text="Needed if it succeeded, or was sent less than a day ago.",
            ),
        }

    def preview(self, target: Entry, values: Values) -> list[str]:
        return [
            f"Enter the provider's final answer to the {wording.call(target)} ({target.key}).",
            "Paykeel will move money on the strength of it, as if the provider had sent it.",
            "Enter only what the provider has confirmed.",
        ]

    def perform(self, unit: Unit, target: Entry, values: Values) -> Done:
        outcome, reference = values["outcome"], values["reference"]
        proof = {"reference": reference, "reason": values["reason"]}
        resolutions.resolve(unit, target.key, succeeded=outcome == "succeeded", **proof)
        named = f" ({reference})" if reference else ""
        return Done(f"Resolved the {wording.call(target)} as {outcome}{named}.")


class Repay(OnDeadLetter):
    name, label, right = "repay", "Repaid by hand", Right.RESOLVE
    dangerous = True

    def unfit(self, entry: Entry) -> str:
        refused = entry.cause == Cause.REFUSED
        return "" if refused else "Only a return that the provider refused can be repaid by hand."

    def fields(self, target: Entry) -> dict[str, forms.Field]:
        hint = "Of the bank transfer or the voucher that the shopper got."
        return {"reference": forms.CharField(max_length=255, help_text=hint)}

    def preview(self, target: Entry, values: Values) -> list[str]:
        return [
            f"Record that the {wording.call(target)} for {target.subject} was made another way.",
            "Nothing is sent. The shopper is no longer owed it, and Paykeel stops trying.",
        ]

    def perform(self, unit: Unit, target: Entry, values: Values) -> Done:
        resolutions.repay(unit, target.key, reference=values["reference"], reason=values["reason"])
        return Done(f"Recorded the {wording.call(target)} as made by hand ({values['reference']}).")
