"""Starts an intent, and ends its review."""

from typing import Any

from intents import fees, steps
from intents.channels import CHANNELS
from intents.models import Intent
from outbox.db import rows
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal, invalid
from payments.base.failures import Failure
from payments.events import history
from payments.ledger import transfers
from payments.ledger.models import Account
from payments.providers import restored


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
    fees.price(intent)
    history.create(unit, intent)
    way.start(unit, intent, asked)
    return intent


def approve(unit: Unit, merchant_id: str, intent_id: str, *, reason: str) -> Intent:
    """Lets through a transfer that a limit held. The history names the unit's actor."""
    intent = _in_review(unit, merchant_id, intent_id, reason)
    reserved = transfers.reserved_for(unit, intent.id)
    transfers.require_active(unit.lock_one(Account, intent.from_account_id))
    history.transition(unit, intent.approve, reason=reason.strip())
    CHANNELS[intent.channel].carry_out(unit, intent, reserved)
    return intent


def reject(unit: Unit, merchant_id: str, intent_id: str, *, reason: str) -> Intent:
    """Fails a transfer that a limit held, and frees its money."""
    intent = _in_review(unit, merchant_id, intent_id, reason)
    reserved = transfers.reserved_for(unit, intent.id)
    restored.require_cleared(unit, intent.id)  # It may have been approved and paid out.
    steps.fail(unit, intent, reserved, Failure.REJECTED, reason=reason.strip())
    return intent


def _in_review(unit: Unit, merchant_id: str, intent_id: str, reason: str) -> Intent:
    if not reason.strip():
        raise invalid("reason", "Give a reason.")
    intent = steps.lock(unit, merchant_id, intent_id)
    if intent.over_limit():
        return intent
    if intent.review_reason:
        detail = "The bank may have paid it, so only its word can end it. Resolve its dead letter."
        raise Refusal(Code.INVALID_STATE, detail)
    raise Refusal(Code.INVALID_STATE, f"It is not in review: it is {intent.status}.")
