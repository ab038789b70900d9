"""What the sandbox writes down: orders as they arrived, what became of them, and totals."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from payments.sandbox import tokens

SUCCEEDED = "succeeded"
DECLINED = "declined"
PENDING = "pending"
REQUIRES_ACTION = "requires_action"

# The operations that name a card, with the kind of card that each takes.
OPENS = {"debit": "gift", "authorize": "card", "payout": "payout"}
# The operations that name an earlier one, with the types that each may name.
FOLLOWS = {
    "cancel": ("debit",),
    "capture": ("authorize",),
    "release": ("authorize",),
    "refund": ("debit", "capture"),
}


class BadRequest(ValueError):
    """The caller broke the protocol, or asked for something that makes no sense."""


class NoReply(Exception):
    """The caller hears nothing. With `hang`, it is also kept waiting first."""

    def __init__(self, *, hang: bool) -> None:
        self.hang = hang


class Request(NamedTuple):
    method: str
    key: str | None
    type: str  # An operation's type, "look_up" or "balance".


@dataclass(frozen=True, slots=True)
class Order:
    """An operation's parameters. Every try under one key must repeat them exactly."""

    key: str
    type: str
    amount: int
    currency: str
    token: str | None
    original_key: str | None
    original_reference: str | None
    notify_url: str | None
    return_url: str | None
    options: object
    locale: str | None

    @classmethod
    def read(cls, body: Mapping[str, Any]) -> Self:
        given: dict[str, Any] = {field.name: body.get(field.name) for field in fields(cls)}
        for name, value in given.items():
            if name not in ("amount", "options") and not isinstance(value, str | None):
                raise BadRequest(f"{name} must be a string")
            if name.endswith("_url") and value and not value.startswith(("http://", "https://")):
                raise BadRequest(f"{name} must be an http(s) URL")
        if given["type"] not in OPENS and given["type"] not in FOLLOWS:
            raise BadRequest(f"type must be one of {', '.join(OPENS | FOLLOWS)}")
        if type(given["amount"]) is not int or given["amount"] <= 0:
            raise BadRequest("amount must be a positive integer")
        required = ["key", "currency"]
        if given["type"] != "authorize":
            required.append("token" if given["type"] in OPENS else "original_key")
        for name in required:
            if not given[name]:
                raise BadRequest(f"{name} is required")
        return cls(**given)


@dataclass(slots=True, eq=False)
class Operation:
    order: Order
    reference: str
    token: str | None  # The original's for a follow-up; None until a hosted page has a card.
    original: "Operation | None" = None
    status: str = PENDING
    code: str | None = None
    expires_at: float | None = None
    ended_by: str | None = None  # "cancel" for a debit; "capture", "release" or "lapse" for a hold.
    refunded: int = 0
    undo_refused: bool = False
    silent: bool = False

    @property
    def key(self) -> str:
        return self.order.key

    @property
    def type(self) -> str:
        return self.order.type

    @property
    def amount(self) -> int:
        """What it moves, which for a `partial` card is half of what was asked, rounded up."""
        partial = self.type in OPENS and self.card.behaviour == "partial"
        return (self.order.amount + 1) // 2 if partial else self.order.amount

    @property
    def card(self) -> tokens.Card:
        return tokens.read(self.token)

    @property
    def is_waiting(self) -> bool:
        return self.status in (PENDING, REQUIRES_ACTION)

    @property
    def is_held(self) -> bool:
        return self.type == "authorize" and self.status == SUCCEEDED and not self.ended_by

    def answer(self, public_url: str) -> dict[str, Any]:
        answer = {
            "key": self.key,
            "status": self.status,
            "reference": self.reference,
            "amount": self.amount,
            "currency": self.order.currency,
        }
        if self.code:
            answer["code"] = self.code
        if self.status == REQUIRES_ACTION:
            answer["action_url"] = f"{public_url}/pay/{self.reference}"
        if self.expires_at:
            answer["expires_at"] = datetime.fromtimestamp(self.expires_at, UTC).isoformat()
        return answer

    def as_json(self, public_url: str) -> dict[str, Any]:
        return {
            "type": self.type,
            "token": self.token,
            "original_key": self.order.original_key,
            "ended_by": self.ended_by,
            **self.answer(public_url),
        }


@dataclass(slots=True)
class Totals:
    taken: int = 0  # What the shopper is out of pocket: net of cancels and refunds.
    held: int = 0
    refunded: int = 0
    paid_out: int = 0
    lapsed: int = 0  # Holds that nobody ended, which would otherwise hide by expiring.

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))
