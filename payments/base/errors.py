"""The error codes, and `Refusal`, which every operation raises to reject a request."""

from enum import StrEnum, auto
from typing import Any


class Code(StrEnum):
    """The stable error codes of the API."""

    INVALID_REQUEST = auto()
    IDEMPOTENCY_KEY_REQUIRED = auto()
    CANCEL_NOT_SUPPORTED = auto()
    UNAUTHENTICATED = auto()
    FORBIDDEN = auto()
    UNAUTHORIZED_ACTOR = auto()
    NOT_FOUND = auto()
    INVALID_STATE = auto()
    AMOUNT_MISMATCH = auto()
    ALREADY_EXISTS = auto()
    REQUEST_IN_PROGRESS = auto()
    ALREADY_PROCESSED = auto()
    EXPIRED = auto()
    VERSION_MISMATCH = auto()
    CANNOT_CANCEL = auto()
    TOO_LARGE = auto()
    IDEMPOTENCY_KEY_REUSED = auto()
    REFUND_EXCEEDS_CAPTURED = auto()
    INSUFFICIENT_FUNDS = auto()
    LIMIT_EXCEEDED = auto()
    ACCOUNT_FROZEN = auto()
    RATE_LIMITED = auto()
    UNAVAILABLE = auto()


class Refusal(Exception):
    """A request that cannot be met. `detail` is a sentence for whoever made it.

    It rolls the unit of work back, unless `kept` is set: a transfer that fails is still saved.
    `extra` becomes further members of the API's answer.
    """

    def __init__(
        self, code: Code, detail: str, *, field: str = "", kept: bool = False, **extra: Any
    ) -> None:
        super().__init__(detail)
        self.code, self.detail, self.field, self.kept, self.extra = code, detail, field, kept, extra


def invalid(field: str, detail: str) -> Refusal:
    return Refusal(Code.INVALID_REQUEST, detail, field=field)


def not_found(what: str, *, field: str = "") -> Refusal:
    return Refusal(Code.NOT_FOUND, f"There is no such {what}.", field=field)
