"""Starts an intent, cancels it, and ends its review."""

from typing import Any

from intents import events, fees, steps
from intents.channels import CHANNELS
from intents.models import HOLD, INVOICE, FeeRule, Intent, Status
from outbox.db import rows, units
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal, invalid
from payments.base.failures import Failure
from payments.events import history
from payments.events.models import Event
from payments.ledger import transfers
from payments.ledger.models import Account
from payments.providers import recovery, restored


def create(
    unit: Unit,
    merchant_id: str,
    *,
    channel: str,
    amount: int,
    currency: str,
    reference: str | None = None,
    metadata: dict[str, Any] | None = None,
    **asked: Any,
) -> Intent:
    """`asked` is the channel's own fields. If the payer is refused, the refusal is `kept`."""
    way = CHANNELS[channel]
    for field in asked:
        if field not in way.required and field not in way.optional:
            raise invalid(field, f"{channel} does not take this field.")
    for field in way.required:
        if field not in asked:
            raise invalid(field, f"{channel} needs this field.")
    intent = rows.new(
        Intent,
        merchant_id=merchant_id,
        channel=channel,
        amount=amount,
        currency=currency,
        from_account_id=asked.get("from_account"),
        to_account_id=asked.get("to_account"),
        reference=reference,
        metadata=metadata or {},
        created_at=unit.now,
    )
    fees.price(unit, intent)
    history.create(unit, intent)
    way.start(unit, intent, asked)
    return intent


def reads_to_create(merchant_id: str, channel: str, currency: str) -> list[rows.Statement]:
    rules = rows.selecting(FeeRule, merchant_id=merchant_id, channel=channel, currency=currency)
    return [rules, *units.reads_for_new(Event, merchant_id)]


def cancel(
    unit: Unit,
    merchant_id: str,
    intent_id: str,
    *,
    account: str | None = None,
    reason: str | None = None,
) -> Intent:
    """Ends an invoice or a hold for `account`, its payee. A second time changes nothing."""
    intent = steps.lock(unit, merchant_id, intent_id)
    if intent.channel not in (INVOICE, HOLD):
        raise Refusal(Code.CANCEL_NOT_SUPPORTED, f"{intent.channel} cannot be cancelled.")
    what = "hold" if intent.channel == HOLD else "invoice"
    if account is None and intent.channel == INVOICE:
        raise invalid("account", "Name the account that issued the invoice.")
    if account not in (None, intent.to_account_id):
        detail = f"Only the account that the {what} would pay can cancel it."
        raise Refusal(Code.UNAUTHORIZED_ACTOR, detail, field="account")
    if intent.status == Status.CANCELED:
        return intent
    if intent.has_expired(unit.now):
        raise Refusal(Code.CANNOT_CANCEL, f"The {what} has expired.")
    if not intent.is_open():
        raise Refusal(Code.CANNOT_CANCEL, f"The {what} is already {intent.status}.")
    if intent.channel == HOLD:
        restored.require_cleared(unit, intent.id)  # It may have been captured.
        transfers.void(unit, transfers.reserved_for(unit, intent.id))
    intent.canceled_at, intent.cancel_reason = unit.now, reason
    history.transition(unit, intent.cancel, reason=reason or "", event=events.CANCELED)
    return intent


def approve(unit: Unit, merchant_id: str, intent_id: str, *, reason: str) -> Intent:
    """Lets through a transfer that a limit held. The history names the unit's actor."""
    reason = steps.clean_reason(reason)
    intent = _in_review(unit, merchant_id, intent_id)
    reserved = transfers.reserved_for(unit, intent.id)
    # Recovery repeats an approval that a bank has acted on since, so a freeze comes too late.
    if intent.from_account_id and unit.actor != recovery.ACTOR:
        transfers.require_active(unit.lock_one(Account, intent.from_account_id))
    history.transition(unit, intent.approve, reason=reason)
    CHANNELS[intent.channel].carry_out(unit, intent, reserved)
    return intent


def reject(unit: Unit, merchant_id: str, intent_id: str, *, reason: str) -> Intent:
    """Fails a transfer that a limit held, and frees its money."""
    reason = steps.clean_reason(reason)
    intent = _in_review(unit, merchant_id, intent_id)
    reserved = transfers.reserved_for(unit, intent.id)
    restored.require_cleared(unit, intent.id)  # It may have been approved and paid out.
    steps.fail(unit, intent, reserved, Failure.REJECTED, reason=reason)
    return intent


def _in_review(unit: Unit, merchant_id: str, intent_id: str) -> Intent:
    intent = steps.lock(unit, merchant_id, intent_id)
    if intent.has_expired(unit.now):
        raise Refusal(Code.EXPIRED, "It has expired.")
    if intent.over_limit():
        return intent
    if intent.review_reason:
        detail = "The bank may have paid it, so only its word can end it. Resolve its dead letter."
        raise Refusal(Code.INVALID_STATE, detail)
    raise Refusal(Code.INVALID_STATE, f"It is not in review: it is {intent.status}.")
