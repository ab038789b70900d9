"""A payment that a provider has under one of Paykeel's keys, and that the database has no row for.

Its order, its other legs and its shopper are not known, so it cannot be restored. All that can be
done is to ask what became of its money, and to tell a person.
"""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from outbox.db import rows, units
from payments.base import money
from payments.base.text import storable
from payments.providers import discrepancies, lookups, movements
from payments.providers.contract import (
    Change,
    Driver,
    Movement,
    MovementType,
    Operation,
    Payment,
    Status,
    Type,
    Unknown,
)
from payments.providers.models import Discrepancy
from payments.providers.recovery import took_effect

T = TypeVar("T")


def report(
    driver: Driver, client: lookups.Client, change: Change, *, since: datetime, actor: str
) -> Discrepancy | None:
    """None if no money is left taken or held, or a person has closed it. Raises `Unknown`."""
    provider = driver.provider
    known = rows.first(Discrepancy, subject=provider.id, about=change.key)
    if known and known.closed_at:
        return None
    first = Operation(
        key=change.key,
        type=Type(change.key.partition(":")[0]),
        amount=0,
        currency="",
        created_at=since,
        reference=storable(change.reference, 255),
    )
    answer = _known(client.look_up(driver, first))
    if not took_effect(answer):
        return None
    currency = answer.currency.strip().upper()
    first = replace(first, currency=currency, reference=storable(answer.reference, 255))
    if not (state := _state_of(driver, client, first)):
        return None
    with units.begin(actor) as unit:
        unit.lock_name(f"lost:{change.key}")
        return known or discrepancies.report(
            unit,
            merchant_id=provider.merchant_id,
            provider_id=provider.id,
            subject=provider.id,
            about=change.key,
            reference=first.reference,
            detail=f"The provider has a payment that is not on record, under the key {change.key}:"
            f" {state}. It was lost in a restore or a failover, or another Paykeel made it.",
        )


def _state_of(driver: Driver, client: lookups.Client, first: Operation) -> str | None:
    def show(amount: int | None) -> str:
        known = amount and first.currency
        return money.display(amount or 0, first.currency) if known else "an unknown amount"

    # Asked again, since some drivers need the currency to convert the amount.
    answer = _known(client.look_up(driver, first))
    if answer.status is not Status.SUCCEEDED:
        return f"{show(answer.amount)} may yet be paid"
    if first.type is Type.DEBIT and _was_cancelled(driver, client, first):
        return None
    payment = Payment(key=first.key, reference=first.reference, currency=first.currency)
    totals = Counter[MovementType]()
    for movement in _known(client.ask(driver, movements.read, driver, payment)):
        if not isinstance(movement, Movement):
            return f"it is for {show(answer.amount)}, and what followed cannot be read"
        if movement.status is Status.SUCCEEDED:
            totals[movement.type] += movement.amount
    taken = answer.amount if first.type is Type.DEBIT else totals[MovementType.CAPTURE]
    if taken == 0:
        return None if totals[MovementType.RELEASE] else f"{show(answer.amount)} is held"
    if not (refunded := totals[MovementType.REFUND]):
        return f"{show(taken)} was taken"
    return None if refunded == taken else f"{show(taken)} was taken, and {show(refunded)} refunded"


def _was_cancelled(driver: Driver, client: lookups.Client, debit: Operation) -> bool:
    cancel = replace(
        debit,
        key=debit.key.replace(Type.DEBIT, Type.CANCEL, 1),
        type=Type.CANCEL,
        reference="",
        original_key=debit.key,
        original_reference=debit.reference,
    )
    return _known(client.look_up(driver, cancel)).status is Status.SUCCEEDED


def _known(answer: T | Unknown) -> T:
    if isinstance(answer, Unknown):
        raise answer
    return answer
