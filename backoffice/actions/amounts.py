"""Amounts as staff type them: in euros and not in cents, with a point or a comma."""

import re

from payments.base import money
from payments.base.errors import invalid

_AMOUNT = re.compile(r"([0-9]{1,15})(?:([.,])([0-9]+))?")
_THOUSANDS_SPACE = re.compile(r"(?<=[0-9])\s(?=[0-9]{3}(?![0-9]))")


def as_typed(amount: int, currency: str) -> str:
    return f"{money.to_major(amount, currency):f}"


def minor_units(text: str, currency: str, *, field: str = "amount") -> int:
    """Refuses what could be read in two ways, such as `1,000`."""
    symbol = money.display(0, currency).strip("0.\N{NO-BREAK SPACE}")
    # Dropping whatever stands between two digits would read `12€50` as 1250.
    bare = _THOUSANDS_SPACE.sub("", text.upper())
    bare = bare.replace(currency, " ").replace(symbol.upper(), " ").strip()
    decimals = money.exponent(currency)
    match = _AMOUNT.fullmatch(bare)
    whole, mark, fraction = match.groups("") if match else ("", "", "")
    if not whole or len(fraction) > decimals or (mark == "," and len(fraction) == 3):
        example = money.to_major(1250 * 10**decimals, currency)
        raise invalid(field, f"Write an amount like {example}, with no thousands separator.")
    amount = int(whole + fraction.ljust(decimals, "0"))
    if amount > money.MAX_AMOUNT:
        raise invalid(field, f"The most is {money.display(money.MAX_AMOUNT, currency)}.")
    return amount
