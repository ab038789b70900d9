"""Reads what providers send, trusting none of it to have the right shape."""

import re
from dataclasses import replace
from typing import Any

import orjson

from outbox import http
from payments.providers.contract import Answer, Balance, Status, Unknown

# Some languages write the integer 3000 as "3000" or 3000.0.
_WHOLE_NUMBER = re.compile(r"([0-9]{1,18})(?:\.0)?")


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


def whole_number(value: object) -> int | None:
    digits = _WHOLE_NUMBER.fullmatch(str(value)) if type(value) in (int, str, float) else None
    return int(digits[1]) if digits else None


def with_terms(
    answer: Answer, *, key: object = None, amount: object = None, currency: object = None
) -> Answer:
    """Adds what the reply says the operation was. None means that the reply does not say."""
    if answer.status in (Status.DECLINED, Status.PENDING):
        return replace(answer, key=text(key))  # No money has moved, so there is none to compare.
    if (number := whole_number(amount)) is not None:
        amount = number
    if not (amount is None or type(amount) is int) or not isinstance(currency, str | None):
        raise Unknown("The reply's amount is not in whole minor units of a currency.")
    return replace(answer, key=text(key), amount=amount, currency=currency or "")


def balance(amount: object, currency: object) -> Balance:
    if type(amount) is not int or not (isinstance(currency, str) and currency.isalpha()):
        raise Unknown("The reply's balance is not an integer amount with a currency.")
    return Balance(max(0, amount), currency.upper())
