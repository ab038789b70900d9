"""Refunding and cancelling a payment."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from django import forms

from backoffice import show, wording
from backoffice.actions import amounts
from backoffice.actions.base import Action, Done, Values
from backoffice.roles import Right
from outbox.db.units import Unit
from payments.base.errors import Refusal, invalid
from payments.sessions import loading, operations, refunds
from payments.sessions.allocation import Allocation, Share
from payments.sessions.models import Leg, Session

_MINOR_UNITS = re.compile(r"^\d+(?= is left)|(?:(?<=multiples of )|(?<=at least )|(?<=get ))\d+")


class OnSession(Action[Session]):
    model = Session
    dangerous = True

    def lock(self, unit: Unit, target: Session) -> Session:
        return loading.lock_one(unit, target.id, merchant_id=target.merchant_id)


class Refund(OnSession):
    name, label, right = "refund", "Refund", Right.REFUND
    preview_uses_values = True

    def unavailable_reason(self, target: Session, actor: str) -> str:
        if not target.is_paid:
            return f"It is {show.words(target.status)}: only a completed payment can be refunded."
        counted = "disputes and pending refunds" if target.amount_disputed else "pending refunds"
        return "" if target.amount_refundable else f"Nothing is left to refund, counting {counted}."

    def fields(self, target: Session) -> dict[str, forms.Field]:
        legs = [(leg.id, wording.tender(leg).capitalize()) for leg in target.live_legs]
        return {
            "amount": forms.CharField(
                label=f"Amount in {target.currency}",
                required=False,
                max_length=32,
                help_text="Leave it empty to refund all that is left.",
            ),
            "leg": forms.ChoiceField(label="To", choices=[("", "Any"), *legs], required=False),
            "allocation": forms.ChoiceField(label="Order", choices=Allocation, required=False),
        }

    def preview(self, target: Session, values: Values) -> list[str]:
        shares, currency = _shares(target, values), target.currency
        left, total = target.amount_refundable, sum(share.amount for share in shares)
        return [
            f"Refund {show.money(total, currency)} of {wording.payment(target)}.",
            *(f"{show.money(n, currency)} goes to the {wording.tender(x)}." for x, n in shares),
            f"That leaves {show.money(left - total, currency)} that can still be refunded.",
        ]

    def perform(self, unit: Unit, target: Session, values: Values) -> Done:
        refund = refunds.request(unit, target, _shares(target, values), reason=values["reason"])
        return Done(f"Started a refund of {show.money(refund.amount, refund.currency)}.")


class Cancel(OnSession):
    name, label, right = "cancel", "Cancel payment", Right.STOP

    def unavailable_reason(self, target: Session, actor: str) -> str:
        if target.is_stoppable:
            return ""
        capturing = target.status == Session.Status.PROCESSING
        state = "being captured" if capturing else show.words(target.status)
        return f"It is too late to cancel: the payment is {state}."

    def preview(self, target: Session, values: Values) -> list[str]:
        return [
            f"Stop {wording.payment(target)} for good.",
            *(_undoing(leg, target.currency) for leg in target.live_legs if leg.may_hold_money),
        ]

    def perform(self, unit: Unit, target: Session, values: Values) -> Done:
        operations.cancel(unit, target, reason=values["reason"])
        return Done("Cancelled the payment.")


@contextmanager
def amounts_in_words(currency: str) -> Iterator[None]:
    """Rewrites the refusal of a refund, which is worded for the API, in minor units."""
    try:
        yield
    except Refusal as refusal:
        detail = _MINOR_UNITS.sub(lambda n: show.money(int(n[0]), currency), refusal.detail)
        raise Refusal(refusal.code, detail, field=refusal.field) from None


def _undoing(leg: Leg, currency: str) -> str:
    tender, amount = wording.tender(leg), show.money(leg.amount, currency)
    if leg.status == Leg.Status.HELD:
        return f"The hold of {amount} on the {tender} is released."
    if leg.is_taken:
        return f"The {tender} gets back {amount}."
    return f"The {tender} gets back whatever was taken or held, up to {amount}."


def _shares(session: Session, values: Values) -> list[Share]:
    amount = amounts.minor_units(values["amount"], session.currency) if values["amount"] else None
    if amount == 0:
        raise invalid("amount", "A refund is of more than nothing.")
    leg_id, allocation = values["leg"] or None, values["allocation"] or Allocation.GIFT_FIRST
    with amounts_in_words(session.currency):
        return refunds.preview(session, amount=amount, leg_id=leg_id, allocation=allocation)
