"""The payment that every side makes. The peers import this too, so it imports nothing."""

from typing import Any

PROCESSES = 2
GIFT = 3000
CARD = 7000
CURRENCY = "EUR"


def payment(number: int) -> dict[str, Any]:
    return {
        "amount": GIFT + CARD,
        "currency": CURRENCY,
        "reference": f"order-{number}",
        "submit": True,
        "legs": [
            {"type": "gift_card", "token": f"6006{number:012}", "amount": GIFT},
            {"type": "card", "token": f"pm_{number}"},
        ],
    }
