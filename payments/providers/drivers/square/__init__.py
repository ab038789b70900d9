"""Square gift cards. A debit is a REDEEM activity on the card, and giving it back is a REFUND."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from rest_framework.exceptions import ValidationError

from payments.api import fields
from payments.base.failures import Failure
from payments.providers import contract
from payments.providers.contract import (
    Answer,
    Balance,
    Operation,
    ReferenceFormat,
    Status,
    Type,
    Unsupported,
)
from payments.providers.drivers import refusals, rest
from payments.providers.drivers.square import activities, cards
from payments.providers.models import Kind, Provider

API_VERSION = "2026-11-18"


class Settings(contract.Settings):
    base_url = rest.Origin(default="https://connect.squareup.com")
    location_id = fields.Text()

    def validate_location_id(self, location_id: str) -> str:
        if not rest.word(location_id.strip()):
            raise ValidationError("Must be the id of one of the seller's locations.")
        return location_id.strip()


class Square(contract.Driver):
    kinds = frozenset({Kind.GIFT_CARD})
    settings_shape = Settings
    reference_formats = dict.fromkeys(
        Type, ReferenceFormat("the id of this gift card activity, not the card's id or number")
    )
    takes_back = False

    def __init__(self, provider: Provider, settings: Mapping[str, Any]) -> None:
        super().__init__(provider, settings)
        self._api = rest.Client(settings, {"Square-Version": API_VERSION}, cards.read_refusal)

    def send(self, operation: Operation) -> Answer:
        write = activities.redeem if operation.type is Type.DEBIT else activities.refund
        with refusals.before_write():
            card = cards.find(self._api, operation.token or "")
        try:
            if card is None:
                raise refusals.Refused("NOT_FOUND", Failure.INVALID_TOKEN)
            return write(self._api, self.settings["location_id"], card, operation)
        except refusals.Refused as refusal:
            return refusals.settle(self, operation, refusal)

    def look_up(self, operation: Operation) -> Answer:
        card = cards.find(self._api, operation.token or "")
        return activities.look_up(self._api, card, operation) if card else Answer(Status.ABSENT)

    def key_lifetime(self, operation: Operation) -> timedelta:
        # Square does not say how long it keeps a key, so only the quick retries rely on one.
        return timedelta(hours=1)

    def balance(self, token: str) -> Balance | None:
        card = cards.find(self._api, token)
        return card.balance if card and card.active else None

    def check(
        self, amount: int | None, currency: str, *, token: str | None, options: Mapping[str, Any]
    ) -> None:
        super().check(amount, currency, token=token, options=options)
        # A payment token expires, and a refund months later has to find the card again.
        if not token or token.startswith(("cnon:", "gftc:")):
            detail = f"{self.provider.name} takes the gift card's number, not a token or an id."
            raise Unsupported("token", detail, Failure.INVALID_TOKEN)
