"""Reads a payment's movements, checks them whichever driver gave them, and hears of new ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from outbox import http
from outbox.db import rows
from outbox.db.units import Unit
from outbox.handlers import Call, Result, Verdict
from outbox.models import Entry, Pause, State
from payments.api.fields import is_web_address
from payments.base import money
from payments.base.text import storable
from payments.providers import drivers, results
from payments.providers.contract import (
    Change,
    DisputeStatus,
    Driver,
    Garbled,
    Movement,
    MovementType,
    Payment,
    Status,
    Unknown,
)
from payments.providers.models import Provider

ACTION = "READ_MOVEMENTS"
# Reads have a queue of their own, so that a backlog of them, or their failures, slow no payment.
QUEUE_PREFIX = "movements:"

# Each subject's callback for changes. Its last argument says whether they came from the feed.
listeners: list[Callable[[Unit, Provider, Sequence[Change], bool], None]] = []

_PAUSED = Result(Verdict.POSTPONE, "paused", sent=False, retry_after=10)
_OUTCOMES = (Status.SUCCEEDED, Status.PENDING, Status.DECLINED)
# Providers write "never" as the year 1, 1970 or 9999.
_EARLIEST, _LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


def read(driver: Driver, payment: Payment) -> list[Movement | Garbled]:
    """Each type and reference comes once, and all text can be stored. Raises `Unknown`."""
    found: dict[object, Movement | Garbled] = {}
    for given in driver.movements(payment):
        movement = _checked(given, payment)
        identity = (movement.type, movement.reference) if type(movement) is Movement else movement
        if found.setdefault(identity, movement) != movement:
            found[identity] = Garbled(movement.reference, "It is listed twice, and differently.")
    return list(found.values())


def _checked(movement: Movement | Garbled, payment: Payment) -> Movement | Garbled:
    reference = storable(movement.reference, 255)
    if isinstance(movement, Garbled):
        return Garbled(reference, storable(movement.detail, 500))
    if problem := _problem(movement, payment):
        return Garbled(reference, f"The {movement.type} {problem}.")
    respond_by = movement.respond_by
    return replace(
        movement,
        currency=payment.currency,
        key=storable(movement.key, 200),
        reason=storable(movement.reason, 100),
        respond_by=respond_by if respond_by and _EARLIEST < respond_by < _LATEST else None,
        url=movement.url if len(movement.url) <= 2000 and is_web_address(movement.url) else "",
    )


def _problem(movement: Movement, payment: Payment) -> str:
    statuses = tuple(DisputeStatus) if movement.type is MovementType.DISPUTE else _OUTCOMES
    currency = movement.currency.strip().upper()
    if not movement.reference.strip() or movement.reference != storable(movement.reference, 255):
        return "has no reference that can be stored"
    if movement.status not in statuses:
        return f"cannot have the status {movement.status}"
    if currency not in ("", payment.currency):
        return f"is in {storable(currency, 10)}, but the payment is in {payment.currency}"
    if type(movement.amount) is not int or not 0 < movement.amount <= money.MAX_AMOUNT:
        return "has an amount that is not a positive number of minor units"
    return ""


def notice(
    unit: Unit, provider: Provider, changes: Sequence[Change], *, from_feed: bool = False
) -> None:
    """Queues a read of each payment that changed."""
    if unseen := news(provider, changes):
        for listener in listeners:
            listener(unit, provider, unseen, from_feed)


def news(provider: Provider, changes: Sequence[Change]) -> list[Change]:
    """The changes that no call of ours made. So the ordinary payment costs no read."""
    causes = list({storable(change.caused_by, 200) for change in changes} - {""})
    ours = {
        entry.key
        for entry in rows.select(Entry, key=causes, destination=provider.id)
        if entry.state == State.LIVE or entry.outcome == Status.SUCCEEDED
    }
    return [change for change in changes if change.caused_by not in ours]


def call(provider_id: str, ask: Callable[[Driver], object]) -> Call:
    """An outbox call that only reads. Its result's answer is what `ask` returns."""
    if rows.first(Pause, destination=provider_id):
        return lambda: _PAUSED
    return partial(_try, drivers.of(rows.select(Provider, id=provider_id)[0]), ask)


def _try(driver: Driver, ask: Callable[[Driver], object]) -> Result:
    try:
        return Result(Verdict.DONE, "read", sent=False, answer=ask(driver))
    except (Unknown, http.NoReply) as error:
        return results.unknown(error, sent=False)
