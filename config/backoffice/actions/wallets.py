"""Reviews, invoices, wallets and house gift cards."""

from config.backoffice import show
from config.backoffice.actions.base import Action, Done, Terms
from config.backoffice.roles import Right
from intents import invoices, operations
from intents.models import Intent, Status
from outbox.units import Unit
from payments.ledger import accounts, gift_cards
from payments.ledger.models import Account, GiftCard, Kind


class Reviewing(Action[Intent]):
    right, model = Right.REVIEW, Intent
    grave = True

    def obstacle(self, target: Intent, actor: str) -> str:
        if target.over_limit():
            return ""
        if target.review_reason:
            return (
                "The bank may have paid it, so only its word can end it. Resolve its dead letter."
            )
        return f"It is not in review: it is {show.words(target.status)}."


class Approve(Reviewing):
    name, label = "approve", "Approve"

    def preview(self, target: Intent, terms: Terms) -> list[str]:
        paid, received = (show.money(n, target.currency) for n in (target.paid, target.received))
        payee = target.to_account or "their bank"
        return [f"{target.from_account} pays {paid}, over the limit, and {payee} gets {received}."]

    def perform(self, unit: Unit, target: Intent, terms: Terms) -> Done:
        operations.approve(unit, target.merchant_id, target.id, reason=terms["reason"])
        return Done(f"Approved the transfer of {show.money(target.amount, target.currency)}.")


class Reject(Reviewing):
    name, label = "reject", "Reject"

    def preview(self, target: Intent, terms: Terms) -> list[str]:
        paid = show.money(target.paid, target.currency)
        return [f"The transfer fails, and {target.from_account} can spend its {paid} again."]

    def perform(self, unit: Unit, target: Intent, terms: Terms) -> Done:
        operations.reject(unit, target.merchant_id, target.id, reason=terms["reason"])
        return Done(f"Rejected the transfer of {show.money(target.amount, target.currency)}.")


class CancelInvoice(Action[Intent]):
    name, label, right, model = "cancel-invoice", "Cancel invoice", Right.STOP, Intent
    grave = True

    def obstacle(self, target: Intent, actor: str) -> str:
        if target.expires_at is None:
            return "Only an invoice can be cancelled."
        return "" if target.status == Status.CREATED else f"It is {show.words(target.status)}."

    def preview(self, target: Intent, terms: Terms) -> list[str]:
        amount = show.money(target.amount, target.currency)
        return [f"The invoice of {amount} from {target.to_account} can no longer be paid."]

    def perform(self, unit: Unit, target: Intent, terms: Terms) -> Done:
        issuer = target.to_account_id or ""
        invoices.cancel(unit, target.merchant_id, target.id, account=issuer, reason=terms["reason"])
        return Done("Cancelled the invoice.")


class Restating(Action[Account]):
    right, model = Right.STOP, Account
    status: str
    effect: str

    def obstacle(self, target: Account, actor: str) -> str:
        if target.kind != Kind.WALLET:
            return "Only a wallet can be frozen."
        return f"It is already {self.status.lower()}." if target.status == self.status else ""

    def preview(self, target: Account, terms: Terms) -> list[str]:
        return [f"{target} {self.effect}."]

    def perform(self, unit: Unit, target: Account, terms: Terms) -> Done:
        reason = terms["reason"]
        accounts.change(unit, target.merchant_id, target.id, status=self.status, reason=reason)
        return Done(f"Made the wallet {self.status.lower()}.")


class Freeze(Restating):
    name, label = "freeze", "Freeze"
    status, effect = Account.Status.FROZEN, "can still receive money, but can no longer pay"


class Unfreeze(Restating):
    name, label = "unfreeze", "Unfreeze"
    status, effect = Account.Status.ACTIVE, "can pay again"


class DisableGiftCard(Action[GiftCard]):
    name, label, right, model = "disable-gift-card", "Disable", Right.STOP, GiftCard
    grave = True

    def obstacle(self, target: GiftCard, actor: str) -> str:
        return "It is already disabled." if target.status == GiftCard.Status.DISABLED else ""

    def preview(self, target: GiftCard, terms: Terms) -> list[str]:
        balance = show.money(target.account.balance, target.currency)
        return [f"The gift card ending {target.last4}, which holds {balance}, never pays again."]

    def perform(self, unit: Unit, target: GiftCard, terms: Terms) -> Done:
        gift_cards.disable(unit, target.merchant_id, target.id, reason=terms["reason"])
        return Done(f"Disabled the gift card ending {target.last4}.")
