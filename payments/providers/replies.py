"""Reads what providers send, trusting none of it to have the right shape."""

from typing import Any

import orjson

from outbox import http
from payments.providers.contract import Balance, Unknown


def json_object(body: bytes) -> dict[str, Any] | None:
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    return document if isinstance(document, dict) else None


def json_reply(reply: http.Reply) -> dict[str, Any]:
    document = json_object(reply.body)
    if document is None:
        detail = f"The provider answered {reply.status}, and not with a JSON object."
        raise Unknown(detail, retry_after=reply.retry_after)
    return document


def text(value: object) -> str:
    """A string or a whole number, as text. Anything else is taken as missing."""
    return str(value) if type(value) in (str, int) else ""


def balance(amount: object, currency: object) -> Balance:
    if type(amount) is not int or not (isinstance(currency, str) and currency.isalpha()):
        raise Unknown("The reply's balance is not an integer amount with a currency.")
    return Balance(max(0, amount), currency.upper())
