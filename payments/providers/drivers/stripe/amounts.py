"""Stripe counts a few currencies differently from ISO 4217. Amounts here are ISO's unless said."""

from dataclasses import replace
from decimal import Decimal

from payments.base import money
from payments.providers import replies
from payments.providers.contract import Answer, Operation, Unknown
from payments.providers.drivers.refusals import Refused

_NO_DECIMALS = {
    *("BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA"),
    *("PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"),
}
_THREE_DECIMALS = {"BHD", "JOD", "KWD", "OMR", "TND"}
_WHOLE_PAYOUTS = {"HUF", "TWD"}
_MINIMUMS = {
    **dict.fromkeys(("ARS", "AUD", "BRL", "CAD", "CHF", "COP", "EUR", "IDR", "ILS", "INR"), 50),
    **dict.fromkeys(("JPY", "KRW", "NZD", "PHP", "RUB", "SGD", "USD", "ZAR"), 50),
    **dict.fromkeys(("AED", "MYR", "PLN", "RON"), 200),
    "GBP": 30,
    "BGN": 100,
    "DKK": 250,
    "NOK": 300,
    "SEK": 300,
    "HKD": 400,
    "MXN": 1000,
    "THB": 1000,
    "CZK": 1500,
    "HUF": 17500,
}
# Twelve digits, for most cards. Some networks allow fewer, and Stripe then refuses the card.
_MAXIMUM = 999_999_999_999


def is_known(currency: str, *, payout: bool) -> bool:
    """Whether the scale is certain. A wrong guess would charge a hundred times too much.

    Stripe gives UGX both ways, and documents the odd scales of ISK and MGA only for charges.
    """
    if currency in ("ISK", "MGA"):
        return not payout
    return _exponent(currency) == money.exponent(currency)


def to_wire(amount: int, currency: str) -> int:
    if amount % step(currency) or not is_known(currency, payout=False):
        raise Refused("amount_not_representable", stored=True)
    return int(money.to_major(amount, currency).scaleb(_exponent(currency)))


def with_terms(
    answer: Answer, operation: Operation, amount: object, currency: object, *, key: str = ""
) -> Answer:
    """Adds the amount that Stripe reports, converted back to ISO's minor units."""
    answer = replies.with_terms(answer, key=key, amount=amount, currency=currency)
    if answer.amount is None:
        return answer
    code = answer.currency.upper() or operation.currency
    return replace(answer, amount=from_wire(answer.amount, code))


def from_wire(amount: int, currency: str) -> int:
    minor = Decimal(amount).scaleb(money.exponent(currency) - _exponent(currency))
    if minor != int(minor):
        raise Unknown("The reply's amount has decimals that its currency lacks.")
    return int(minor)


def step(currency: str, *, payout: bool = False) -> int:
    if currency == "MGA" or (payout and currency in _WHOLE_PAYOUTS):
        return 100
    return 10 if currency in _THREE_DECIMALS else 1


def minimum(currency: str) -> int:
    return _MINIMUMS.get(currency, step(currency))


def maximum(currency: str) -> int:
    limit: int = _MAXIMUM * 10 ** money.exponent(currency) // 10 ** _exponent(currency)
    return limit - limit % step(currency)


def _exponent(currency: str) -> int:
    return 0 if currency in _NO_DECIMALS else 3 if currency in _THREE_DECIMALS else 2
