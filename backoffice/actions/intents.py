"""Ending a review, and cancelling an invoice."""

from backoffice import show
from backoffice.actions.base import Action, Done, Values
from backoffice.roles import Right
from intents import invoices, operations
from intents.models import Intent, Status
from outbox.db.units import Unit


class OnReview(Action[Intent]):
    right, model = Right.REVIEW, Intent
    dangerous = True

    def unavailable_reason(self, target: Intent, actor: str) -> str:
        if target.over_limit():
            return ""
        if target.review_reason:
            return (
                "The bank may have paid it, so it needs the bank's answer. Resolve its dead letter."
            )
        return f"It is not in review: it is {show.words(target.status)}."


class Approve(OnReview):
    name, label = "approve", "Approve"

    def preview(self, target: Intent, values: Values) -> list[str]:
        paid, received = (show.money(n, target.currency) for n in (target.paid, target.received))
        payee = target.to_account or "their bank"
        return [f"{target.from_account} pays {paid}, over the limit, and {payee} gets {received}."]

    def perform(self, unit: Unit, target: Intent, values: Values) -> Done:
        operations.approve(unit, target.merchant_id, target.id, reason=values["reason"])
        return Done(f"Approved the transfer of {show.money(target.amount, target.currency)}.")


class Reject(OnReview):
    name, label = "reject", "Reject"

    def preview(self, target: Intent, values: Values) -> list[str]:
        paid = show.money(target.paid, target.currency)
        return [f"The transfer fails, and {target.from_account} can spend its {paid} again."]

    def perform(self, unit: Unit, target: Intent, values: Values) -> Done:
        operations.reject(unit, target.merchant_id, target.id, reason=values["reason"])
        return Done(f"Rejected the transfer of {show.money(target.amount, target.currency)}.")


class CancelInvoice(Action[Intent]):
    name, label, right, model = "cancel-invoice", "Cancel invoice", Right.STOP, Intent
    dangerous = True

    def unavailable_reason(self, target: Intent, actor: str) -> str:
        if target.expires_at is None:
            return "Only an invoice can be cancelled."
        return "" if target.status == Status.CREATED else f"It is {show.words(target.status)}."

    def preview(self, target: Intent, values: Values) -> list[str]:
        amount = show.money(target.amount, target.currency)
        return [f"The invoice of {amount} from {target.to_account} can no longer be paid."]

    def perform(self, unit: Unit, target: Intent, values: Values) -> Done:
        issuer = target.to_account_id or ""
        invoices.cancel(
            unit, target.merchant_id, target.id, account=issuer, reason=values["reason"]
        )
        return Done("Cancelled the invoice.")
