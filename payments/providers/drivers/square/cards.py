"""Finds a card by its number. The number alone spends the card, so every other call uses the id."""

from typing import NamedTuple

from payments.base.failures import Failure
from payments.providers import replies
from payments.providers.contract import Balance, Unknown
from payments.providers.drivers import rest
from payments.providers.drivers.refusals import Refused
from payments.providers.drivers.rest import dig

_FAILURES = {
    "INSUFFICIENT_FUNDS": Failure.INSUFFICIENT_FUNDS,
    "GIFT_CARD_AVAILABLE_AMOUNT": Failure.INSUFFICIENT_FUNDS,
    "CURRENCY_MISMATCH": Failure.CURRENCY_MISMATCH,
}


class Card(NamedTuple):
    id: str
    active: bool
    balance: Balance | None  # A card that was never activated may have none.


def find(api: rest.Client, number: str) -> Card | None:
    try:
        card = api.call("POST", "/v2/gift-cards/from-gan", {"gan": number}).get("gift_card")
    except Refused as refusal:
        if refusal.code == "NOT_FOUND" or refusal.failure is Failure.INVALID_TOKEN:
            return None
        raise
    card_id, state = rest.word(dig(card, "id")), rest.word(dig(card, "state"))
    if not (card_id and state):
        raise Unknown("The reply is not a gift card.")
    if (found := dig(card, "gan")) and _plain(str(found)) != _plain(number):
        raise Unknown("The reply is about another gift card.")
    if state != "ACTIVE":
        return Card(card_id, active=False, balance=None)
    money = dig(card, "balance_money")
    return Card(card_id, True, replies.balance(dig(money, "amount"), dig(money, "currency")))


def read_refusal(body: rest.Document) -> Refused | None:
    match body:
        # A reused key means that another request with it went through.
        case {"errors": [{"code": code} as error, *_]} if code != "IDEMPOTENCY_KEY_REUSED":
            code, field = rest.word(code), rest.param(error.get("field"))
            failure = _FAILURES.get(code, Failure.DECLINED)
            return Refused(code, Failure.INVALID_TOKEN if field == "gan" else failure, param=field)
    return None


def _plain(number: str) -> str:
    return "".join(filter(str.isalnum, number)).upper()
