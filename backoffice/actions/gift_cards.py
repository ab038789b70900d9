"""What staff do to one house gift card."""

from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django import forms

from backoffice import show
from backoffice.actions import amounts
from backoffice.actions.base import Action, Done, Stake, Values
from backoffice.actions.forms import WriteOnly
from backoffice.filters import Day
from backoffice.roles import Right
from outbox.db.units import Unit
from payments.base.errors import invalid
from payments.ledger import gift_cards
from payments.ledger.gift_cards import returns
from payments.ledger.gift_cards.inputs import MAX_CAMPAIGN_LENGTH
from payments.ledger.models import GiftCard


class OnGiftCard(Action[GiftCard]):
    right, model = Right.ADJUST, GiftCard

    def lock(self, unit: Unit, target: GiftCard) -> GiftCard:
        return gift_cards.lock(unit, target.merchant_id, target.id)


class Load(OnGiftCard):
    name, label = "load-gift-card", "Load"
    dangerous = preview_uses_values = True

    def unavailable_reason(self, target: GiftCard, actor: str) -> str:
        return "" if target.state == GiftCard.State.ACTIVE else f"It is {target.state.lower()}."

    def fields(self, target: GiftCard) -> dict[str, forms.Field]:
        return {"amount": forms.CharField(label=f"Amount in {target.currency}", max_length=32)}

    def preview(self, target: GiftCard, values: Values) -> list[str]:
        return [f"Put {_typed_money(target, values)} on {_named(target)}."]

    def estimate(self, target: GiftCard) -> list[str]:
        return [f"It holds {_balance(target)} now."]

    def stake(self, target: GiftCard, values: Values) -> Stake | None:
        if not values["amount"]:
            return None
        return Stake(target.merchant_id, {target.currency: typed_amount(values, target.currency)})

    def perform(self, unit: Unit, target: GiftCard, values: Values) -> Done:
        amount = typed_amount(values, target.currency)
        gift_cards.load(unit, target, amount, reason=values["reason"])
        return Done(f"Put {_typed_money(target, values)} on {_named(target)}.")


class Unload(Load):
    name, label = "unload-gift-card", "Unload"

    def unavailable_reason(self, target: GiftCard, actor: str) -> str:
        return "" if target.account.balance else "It is empty."

    def preview(self, target: GiftCard, values: Values) -> list[str]:
        if values["amount"] and typed_amount(values, target.currency) > target.account.balance:
            raise invalid("amount", f"The card holds only {_balance(target)}.")
        owed = ["What it owes counts as paid first."] if target.amount_owed else []
        return [f"Take {_typed_money(target, values)} off {_named(target)}.", *owed]

    def perform(self, unit: Unit, target: GiftCard, values: Values) -> Done:
        amount = typed_amount(values, target.currency)
        gift_cards.unload(unit, target, amount, reason=values["reason"])
        return Done(f"Took {_typed_money(target, values)} off {_named(target)}.")


class Change(OnGiftCard):
    name, label = "change-gift-card", "Extend or change"

    def unavailable_reason(self, target: GiftCard, actor: str) -> str:
        return "It is disabled." if target.status == GiftCard.Status.DISABLED else ""

    def fields(self, target: GiftCard) -> dict[str, forms.Field]:
        return term_fields(_last_day(target), target.campaign, target.reference)

    def preview(self, target: GiftCard, values: Values) -> list[str]:
        return [f"Change {_named(target)}. It keeps its code and its balance."]

    def perform(self, unit: Unit, target: GiftCard, values: Values) -> Done:
        before = _last_day(target), target.campaign, target.reference
        changed: dict[str, Any] = {
            name: value
            for (name, value), old in zip(typed_terms(values).items(), before, strict=True)
            if value != old
        }
        if not changed:
            raise invalid("", "Nothing is different.")
        gift_cards.change(unit, target, reason=values["reason"], **changed)
        what = show.listed([name.replace("expires_at", "expiry") for name in changed])
        return Done(f"Changed the {what} of {_named(target)}.")


class Replace(OnGiftCard):
    name, label = "replace-gift-card", "Replace"
    dangerous = True

    def unavailable_reason(self, target: GiftCard, actor: str) -> str:
        return "It has already been replaced." if target.replaced_by_id else ""

    def fields(self, target: GiftCard) -> dict[str, forms.Field]:
        return secret_fields()

    def preview(self, target: GiftCard, values: Values) -> list[str]:
        return [
            f"A new card gets the {_balance(target)} on {_named(target)}, which never pays again.",
            "Refunds of what the old card paid go to the new one.",
        ]

    def stake(self, target: GiftCard, values: Values) -> Stake:
        """Whoever is shown the new code can spend the balance, and any refund that follows."""
        worth = target.account.balance + returns.may_come_back(target)
        return Stake(target.merchant_id, {target.currency: worth})

    def perform(self, unit: Unit, target: GiftCard, values: Values) -> Done:
        new = gift_cards.replace(unit, target, reason=values["reason"], **typed_secrets(values))
        return with_code(f"Replaced {_named(target)} with the one ending {new.last4}.", new)


class Unlock(OnGiftCard):
    name, label = "unlock-gift-card", "Unlock"

    def unavailable_reason(self, target: GiftCard, actor: str) -> str:
        return "" if target.is_locked else "It is not locked."

    def preview(self, target: GiftCard, values: Values) -> list[str]:
        return [f"Wrong PINs have locked {_named(target)}. Its own PIN works again at once."]

    def perform(self, unit: Unit, target: GiftCard, values: Values) -> Done:
        gift_cards.unlock(unit, target, reason=values["reason"])
        return Done(f"Unlocked {_named(target)}.")


class Disable(OnGiftCard):
    name, label, right = "disable-gift-card", "Disable", Right.STOP
    dangerous = True

    def unavailable_reason(self, target: GiftCard, actor: str) -> str:
        return "It is already disabled." if target.status == GiftCard.Status.DISABLED else ""

    def preview(self, target: GiftCard, values: Values) -> list[str]:
        holds = f"ending {target.last4}, which holds {_balance(target)},"
        return [f"The gift card {holds} never pays again.", "It can still be replaced."]

    def perform(self, unit: Unit, target: GiftCard, values: Values) -> Done:
        gift_cards.disable(unit, target, reason=values["reason"])
        return Done(f"Disabled {_named(target)}.")


def term_fields(
    last_day: date | None = None, campaign: str | None = None, reference: str | None = None
) -> dict[str, forms.Field]:
    lasts = "In the merchant's time zone. Leave it empty for a card that never expires."
    return {
        "expires_at": Day(label="Last day", required=False, initial=last_day, help_text=lasts),
        "campaign": forms.CharField(
            max_length=MAX_CAMPAIGN_LENGTH, required=False, initial=campaign
        ),
        "reference": forms.CharField(max_length=255, required=False, initial=reference),
    }


def typed_terms(values: Values) -> dict[str, Any]:
    return {name: values[name] or None for name in term_fields()}


def secret_fields() -> dict[str, forms.Field]:
    def field(label: str, help_text: str) -> forms.Field:
        widget = WriteOnly(visible=True)
        return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)

    return {
        "code": field("Code", "Of a printed card. Leave it empty to have one made."),
        "pin": field("PIN", "Leave it empty for none."),
    }


def typed_secrets(values: Values) -> dict[str, Any]:
    return {name: values[name] or None for name in secret_fields()}


def typed_amount(values: Values, currency: str) -> int:
    if amount := amounts.minor_units(values["amount"], currency):
        return amount
    raise invalid("amount", "Give an amount above zero.")


def with_code(summary: str, card: GiftCard) -> Done:
    return Done(summary, made=card, secret=card.code.reveal() if card.code else "")


def _typed_money(card: GiftCard, values: Values) -> str:
    if not values["amount"]:
        return "money"
    return show.money(typed_amount(values, card.currency), card.currency)


def _named(card: GiftCard) -> str:
    return f"the gift card ending {card.last4}"


def _balance(card: GiftCard) -> str:
    return show.money(card.account.balance, card.currency)


def _last_day(card: GiftCard) -> date | None:
    if card.expires_at is None:
        return None
    last_moment = card.expires_at - timedelta(microseconds=1)
    try:
        return last_moment.astimezone(ZoneInfo(card.merchant.time_zone)).date()
    except OverflowError:  # The end of 9999, for a merchant east of UTC.
        return date.max
