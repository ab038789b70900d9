"""Stripe counts a few currencies differently from ISO 4217. Amounts here are ISO's unless said."""

from payments.base import money
from payments.providers.drivers.refusals import Refused

_NO_DECIMALS = {
    *("BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA"),
    *("PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"),
}
_THREE_DECIMALS = {"BHD", "JOD", "KWD", "OMR", "TND"}
_WHOLE_PAYOUTS = {"HUF", "TWD"}
_MINIMUMS = {
    **dict.fromkeys(("AUD", "BRL", "CAD", "CHF", "EUR", "INR", "JPY", "NZD", "SGD", "USD"), 50),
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
_EIGHT_DIGITS = 99_999_999
# Eight digits of these buy little, and their limits vary by card, so Stripe is left to judge.
_UNCAPPED = {"COP", "IDR", "INR"}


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


def step(currency: str, *, payout: bool = False) -> int:
    if currency == "MGA" or (payout and currency in _WHOLE_PAYOUTS):
        return 100
    return 10 if currency in _THREE_DECIMALS else 1


def minimum(currency: str) -> int:
    return _MINIMUMS.get(currency, step(currency))


def maximum(currency: str) -> int:
    if currency in _UNCAPPED:
        return money.MAX_AMOUNT
    most: int = _EIGHT_DIGITS * 10 ** money.exponent(currency) // 10 ** _exponent(currency)
    return most - most % step(currency)


def _exponent(currency: str) -> int:
    return 0 if currency in _NO_DECIMALS else 3 if currency in _THREE_DECIMALS else 2
