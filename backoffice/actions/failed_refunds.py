"""Settling what a shopper still lacks after a refund has failed."""

from django import forms

from backoffice import show, splits, wording
from backoffice.actions.base import Done, Stake, Values
from backoffice.actions.sessions import OnSession, amounts_in_words
from backoffice.roles import Right
from outbox.db import rows
from outbox.db.units import Unit
from payments.sessions.models import RefundPart, Session
from payments.sessions.refunding import debts, failed_refunds


class OnFailedRefund(OnSession):
    pays = True
    waits_for = ("repay-refund",)

    def unavailable_reason(self, target: Session, actor: str) -> str:
        # A payment's page has read the total already, which saves a query for each button.
        if not getattr(target, "failed_refunds", True) or not debts.failed_parts(target):
            return "No failed refund is still owed."
        if self.pays and not failed_refunds.owed(target):
            return "Nothing is left to refund, counting disputes and pending refunds."
        return ""


class RefundAgain(OnFailedRefund):
    name, label, right = "refund-again", "Refund again", Right.REFUND

    def preview(self, target: Session, values: Values) -> list[str]:
        return [
            f"Send a new refund of {_shares(target)}.",
            *_from_wallets(target),
            "If the provider refuses this one too, the shopper is still owed it.",
            *_later_refunds(target),
        ]

    def perform(self, unit: Unit, target: Session, values: Values) -> Done:
        with amounts_in_words(target.currency):
            refund = failed_refunds.refund_again(unit, target, reason=values["reason"])
        return Done(f"Started a refund of {show.money(refund.amount, refund.currency)}.")


class RepayRefund(OnFailedRefund):
    name, label, right = "repay-refund", "Refunded by hand", Right.RESOLVE

    def fields(self, target: Session) -> dict[str, forms.Field]:
        hint = "Of the bank transfer or the voucher that the shopper got."
        return {"reference": forms.CharField(max_length=255, help_text=hint)}

    def preview(self, target: Session, values: Values) -> list[str]:
        return [
            f"Record that the failed refund of {_shares(target)} was made another way.",
            *_from_wallets(target),
            "Nothing is sent to the provider. It counts as refunded, so it cannot go back twice.",
            "The merchant is told that a refund succeeded.",
            *_later_refunds(target),
        ]

    def stake(self, target: Session, values: Values) -> Stake:
        owed = sum(amount for _, amount in failed_refunds.owed(target))
        return Stake(target.merchant_id, {target.currency: owed})

    def perform(self, unit: Unit, target: Session, values: Values) -> Done:
        reference = values["reference"]
        refund = failed_refunds.repay(unit, target, reference=reference, reason=values["reason"])
        amount = show.money(refund.amount, refund.currency)
        return Done(f"Recorded a refund of {amount} as made by hand ({reference}).")


class WaiveRefund(OnFailedRefund):
    name, label, right = "waive-refund", "No longer owed", Right.RESOLVE
    pays = False

    def preview(self, target: Session, values: Values) -> list[str]:
        return [
            f"Stop counting the failed refund of {_owed(target)} as owed.",
            "No money moves, and it can still be refunded later.",
        ]

    def perform(self, unit: Unit, target: Session, values: Values) -> Done:
        owed = _owed(target)
        failed_refunds.waive(unit, target)
        return Done(f"Recorded that the failed refund of {owed} is no longer owed.")


def _from_wallets(session: Session) -> list[str]:
    with amounts_in_words(session.currency):
        return splits.paying(failed_refunds.preview_wallets(session), session.currency)


def _later_refunds(session: Session) -> list[str]:
    """A retry in pieces, or a small dispute, may have paid it. It must not be paid again."""
    failed = debts.failed_parts(session)
    first = min(part.refund_id for part in failed)  # Ids sort by time.
    parts = rows.select(RefundPart, leg_id=[leg.id for leg in session.legs])
    amount = sum(p.amount for p in parts if p.refund_id > first and p.status != p.Status.FAILED)
    warnings = {
        "has been refunded since the one that failed. If that was meant to make up for it": amount,
        "is disputed. If that was for this refund and it is lost": session.amount_disputed,
    }
    return [
        f"{show.money(amount, session.currency)} {what}, go back and press No longer owed."
        for what, amount in warnings.items()
        if amount
    ]


def _owed(session: Session) -> str:
    return show.money(sum(p.amount_owed for p in debts.failed_parts(session)), session.currency)


def _shares(session: Session) -> str:
    return show.listed(
        [
            f"{show.money(amount, session.currency)} to the {wording.tender(leg)}"
            for leg, amount in failed_refunds.owed(session)
        ]
    )
