"""Reads what followed a hold, whether Paykeel or the shop's staff did it."""

from dataclasses import replace

from payments.providers import replies
from payments.providers.contract import Garbled, Movement, MovementType, Payment, Unknown
from payments.providers.drivers import rest
from payments.providers.drivers.payplug import payments, refunds
from payments.providers.drivers.payplug.api import Api
from payments.providers.drivers.rest import Document, dig


def read(api: Api, payment: Payment) -> list[Movement | Garbled]:
    record = payments.read(api, payment.reference)
    if payments.was_released(record):
        held = dig(record, "authorization", "authorized_amount")
        return [_movement(MovementType.RELEASE, record, held)]
    if not payments.is_captured(record):
        return []
    total = replies.whole_number(record.get("amount_refunded"))
    listed = [] if total == 0 else [_refund(it, record) for it in refunds.listed(api, record["id"])]
    amounts = [it.amount for it in listed if isinstance(it, Movement)]
    if len(amounts) == len(listed) and sum(amounts) < (total or 0):
        raise Unknown("PayPlug does not list all of the payment's refunds yet.")
    return [_movement(MovementType.CAPTURE, record, record.get("amount")), *listed]


def _refund(refund: Document, payment: Document) -> Movement | Garbled:
    if refund.get("payment_id") not in (None, payment["id"]):
        raise Unknown("The reply is about another payment.")
    movement = _movement(MovementType.REFUND, refund, refund.get("amount"))
    return replace(movement, key=rest.key_of(refund)) if type(movement) is Movement else movement


def _movement(type: MovementType, record: Document, amount: object) -> Movement | Garbled:
    reference, currency = rest.word(record.get("id")), replies.text(record.get("currency"))
    if (minor_units := replies.whole_number(amount)) is None:
        return Garbled(reference, f"The {type} has no amount in minor units.")
    return Movement(type=type, reference=reference, amount=minor_units, currency=currency)
