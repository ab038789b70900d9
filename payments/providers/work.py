"""Provider operations as outbox entries."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from outbox import entries
from outbox.db.units import Unit
from outbox.models import Entry
from payments.providers.contract import Operation, Type


class Action(StrEnum):
    CHECK_BALANCE = "CHECK_BALANCE"
    DEBIT_GIFT = "DEBIT_GIFT"
    CANCEL_GIFT = "CANCEL_GIFT"
    AUTHORIZE_PSP = "AUTHORIZE_PSP"
    CAPTURE_PSP = "CAPTURE_PSP"
    RELEASE_HOLD = "RELEASE_HOLD"
    REFUND = "REFUND"
    PAYOUT = "PAYOUT"


TYPES: dict[str, Type] = {
    Action.DEBIT_GIFT: Type.DEBIT,
    Action.CANCEL_GIFT: Type.CANCEL,
    Action.AUTHORIZE_PSP: Type.AUTHORIZE,
    Action.CAPTURE_PSP: Type.CAPTURE,
    Action.RELEASE_HOLD: Type.RELEASE,
    Action.REFUND: Type.REFUND,
    Action.PAYOUT: Type.PAYOUT,
}


def enqueue(
    unit: Unit,
    action: Action,
    *,
    key: str,
    subject: Any,
    provider_id: str,
    reason: str,
    amount: int | None,
    **payload: Any,
) -> Entry:
    """Queues an operation for a session or an intent, with its parameters fixed for every try.

    The payload may have `return_url`, `original_key`, `original_reference`, the handler's own ids,
    and `undo=True` for an operation whose refusal leaves money owed.
    """
    return entries.enqueue(
        unit,
        action,
        key=key,
        merchant_id=subject.merchant_id,
        destination=provider_id,
        subject=subject.pk,
        reason=reason,
        payload={"amount": amount, "currency": subject.currency, **payload},
    )


def operation(entry: Entry, token: str | None, options: Mapping[str, Any]) -> Operation:
    payload = entry.payload
    return Operation(
        key=entry.key,
        type=TYPES[entry.action],
        amount=payload["amount"],
        currency=payload["currency"],
        subject=entry.subject,
        created_at=entry.created_at,
        token=token,
        options=options,
        return_url=payload.get("return_url"),
        original_key=payload.get("original_key"),
        original_reference=payload.get("original_reference"),
        reference=entry.reference,
        last_sent_at=entry.last_sent_at,
    )
