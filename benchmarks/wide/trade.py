"""The kinds of payment and of transfer that a shop's past is made of. The sandbox plays along."""

import secrets
from collections.abc import Callable
from typing import Any

from django.test import override_settings

from benchmarks.wide.caller import Caller
from outbox.worker.runner import Worker
from payments.base import ids

Json = dict[str, Any]

LARGE_METADATA = {f"line_{n}": secrets.token_hex(50) for n in range(250)}  # 29 kB that do not pack.


def gift(amount: int = 3000, behaviour: str = "ok") -> Json:
    token = f"gift_{behaviour}_10000_{secrets.randbelow(10**12):012}"
    return {"type": "gift_card", "token": token, "amount": amount}


def card(behaviour: str = "ok") -> Json:
    return {"type": "card", "token": f"card_{behaviour}_{secrets.token_hex(4)}"}


def session(*legs: Json, **terms: Any) -> Json:
    reference = f"order-{secrets.token_hex(4)}"
    usual = {"amount": 10_000, "currency": "EUR", "reference": reference, "submit": True}
    return usual | {"legs": legs or (gift(), card())} | terms


def ten_legs(**terms: Any) -> Json:
    return session(*(gift(100) for _ in range(9)), card(), **terms)


def intent(channel: str, **terms: Any) -> Json:
    reference = f"transfer-{secrets.token_hex(4)}"
    return {"channel": channel, "amount": 100, "currency": "EUR", "reference": reference} | terms


def wallet(shop: Caller) -> str:
    return str(shop.post("/v1/accounts", owner=ids.new("cus"), currency="EUR")["id"])


def work() -> None:
    """Runs the outbox dry. With no retries, whatever fails is a dead letter at once."""
    with override_settings(OUTBOX_RETRY_SCHEDULE=[]):
        Worker().drain()


# How many of each hundred sessions are of a kind, and what starts one.
SESSIONS: dict[str, tuple[int, Callable[[], Json]]] = {
    "paid": (55, session),
    "by card": (22, lambda: session(card(), reference=None)),
    "ten legs": (2, ten_legs),
    "large metadata": (1, lambda: session(metadata=LARGE_METADATA)),
    "declined": (7, lambda: session(gift(), card("decline"))),
    "stuck": (1, lambda: session(gift(behaviour="undo_declined"), card("decline"))),
    "expired": (6, lambda: session(submit=False, legs=[], expires_in=1)),
    "canceled": (2, lambda: session(gift(), submit=False)),
    "refunded": (2, session),
    "part refunded": (2, session),
}
# The call that follows, for the kinds that have one.
SEQUELS: dict[str, tuple[str, Json]] = {
    "canceled": ("cancel", {}),
    "refunded": ("refunds", {}),
    "part refunded": ("refunds", {"amount": 500}),
}


def transfers(shop: Caller, busy: str, customer: str) -> None:
    """Twenty intents, nearly all of which touch the `busy` wallet."""
    bodies = [
        intent("TOP_UP", to_account=customer, amount=5000),
        *(intent("INTERNAL_P2P", from_account=customer, to_account=busy) for _ in range(16)),
        intent("INTERNAL_P2P", from_account=busy, to_account=customer),
        intent("BANK_TRANSFER", from_account=busy, destination="payout_ok"),
        intent("MERCHANT_INVOICE", to_account=busy, expires_in=1),
    ]
    for body in bodies:
        shop.post("/v1/intents", **body)
