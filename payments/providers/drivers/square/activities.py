"""Writes and finds a card's activities. Each carries its operation's key as its `reference_id`."""

from collections.abc import Iterator
from typing import Any

from payments.base.failures import Failure
from payments.providers import replies
from payments.providers.contract import Answer, Operation, Status, Type, Unknown
from payments.providers.drivers import refusals, rest
from payments.providers.drivers.refusals import Refused
from payments.providers.drivers.rest import Client, Document, dig
from payments.providers.drivers.square.cards import Card

_PATH = "/v2/gift-cards/activities"
_MAX_PAGES = 20
# Left to itself, Square lists only the past year.
_ALL_TIME = "2010-01-01T00:00:00Z"


def redeem(api: Client, location_id: str, card: Card, operation: Operation) -> Answer:
    try:
        return _write(api, location_id, card, operation, "REDEEM")
    except Refused as refusal:
        # Square does not document these errors' codes, so the card itself tells which it was.
        if card.balance is None:
            refusal.failure = Failure.INVALID_TOKEN
        elif card.balance.currency != operation.currency:
            refusal.failure = Failure.CURRENCY_MISMATCH
        elif card.balance.amount < operation.amount:
            refusal.failure = Failure.INSUFFICIENT_FUNDS
        raise


def refund(api: Client, location_id: str, card: Card, operation: Operation) -> Answer:
    """Square is not known to cap refunds at what was redeemed, so that is done here."""
    with refusals.before_write():
        left, earlier = _left_to_refund(api, card, operation)
    if done := next((a for a in earlier if _is_of(operation, a)), None):
        return _answer(operation, done)
    if operation.amount > left:
        raise Refused("exceeds_redeemed")
    original = operation.original_reference
    return _write(api, location_id, card, operation, "REFUND", redeem_activity_id=original)


def look_up(api: Client, card: Card, operation: Operation) -> Answer:
    # A replayed cancel is a new entry, and must also find the older entries that it replaces.
    since = _ALL_TIME if operation.type is Type.CANCEL else rest.rfc3339(rest.earliest(operation))
    kind = "REDEEM" if operation.type is Type.DEBIT else "REFUND"
    for activity in _history(api, card, begin_time=since, type=kind):
        if _is_of(operation, activity):
            return _answer(operation, activity)
    return Answer(Status.ABSENT)


def _write(
    api: Client, location_id: str, card: Card, operation: Operation, kind: str, **details: Any
) -> Answer:
    activity = {
        "type": kind,
        "location_id": location_id,
        "gift_card_id": card.id,
        f"{kind.lower()}_activity_details": {
            "amount_money": {"amount": operation.amount, "currency": operation.currency},
            "reference_id": operation.key,
            **details,
        },
    }
    body = {"idempotency_key": operation.key, "gift_card_activity": activity}
    return _answer(operation, api.call("POST", _PATH, body).get("gift_card_activity"))


def _left_to_refund(api: Client, card: Card, operation: Operation) -> tuple[int, list[Document]]:
    """What is left of the debit, and the refunds that took the rest."""
    refunds: list[Document] = []
    for activity in _history(api, card, begin_time=_ALL_TIME):
        if activity.get("id") == operation.original_reference:
            return _amount(activity) - sum(map(_amount, refunds)), refunds
        if dig(_details(activity), "redeem_activity_id") == operation.original_reference:
            refunds.append(activity)
    raise Unknown("The card's history does not show the debit yet.")


def _history(api: Client, card: Card, **filters: str) -> Iterator[Document]:
    """Newest first."""
    for _ in range(_MAX_PAGES):
        page = api.get(_PATH, gift_card_id=card.id, sort_order="DESC", limit=100, **filters)
        # Square omits an empty list. A reply with other fields but no list is not understood.
        if "gift_card_activities" in page or any(page.values()):
            activities = rest.records(page.get("gift_card_activities"))
            if any(it.get("gift_card_id", card.id) != card.id for it in activities):
                raise Unknown("The reply is another card's history.")
            yield from activities
        if not page.get("cursor"):
            return
        filters["cursor"] = str(page["cursor"])
    raise rest.TooMany


def _is_of(operation: Operation, activity: object) -> bool:
    """A replayed cancel (`cancel:leg:3`) is also done if an earlier one turns out to have been."""
    keys = [operation.key]
    stem, _, replay = operation.key.rpartition(":")
    if operation.type is Type.CANCEL and replay.isdecimal():
        keys += [stem, *(f"{stem}:{number}" for number in range(2, min(int(replay), 100)))]
    return dig(_details(activity), "reference_id") in keys


def _details(activity: object) -> object:
    return dig(activity, "redeem_activity_details") or dig(activity, "refund_activity_details")


def _amount(activity: Document) -> int:
    amount = dig(_details(activity), "amount_money", "amount")
    if type(amount) is not int:
        raise Unknown("An activity in the card's history has no amount.")
    return amount


def _answer(operation: Operation, activity: object) -> Answer:
    if not (reference := rest.word(dig(activity, "id"))):
        raise Unknown("The reply is not a gift card activity.")
    details = _details(activity)
    return replies.with_terms(
        Answer(Status.SUCCEEDED, reference),
        key=operation.key if _is_of(operation, activity) else dig(details, "reference_id"),
        amount=dig(details, "amount_money", "amount"),
        currency=dig(details, "amount_money", "currency"),
    )
