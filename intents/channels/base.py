from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from intents import steps
from intents.models import Intent
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal
from payments.base.failures import Failure
from payments.ledger.models import Transfer

_PAYER_REFUSED = (Code.INSUFFICIENT_FUNDS, Code.LIMIT_EXCEEDED, Code.ACCOUNT_FROZEN)


class Channel:
    """Unless it says otherwise, a channel moves the money within the request."""

    name: ClassVar[str]
    # Its own fields of the request. Those of other channels are refused.
    required: ClassVar[tuple[str, ...]]
    optional: ClassVar[tuple[str, ...]] = ()

    def start(self, unit: Unit, intent: Intent, data: Mapping[str, Any]) -> None:
        """Takes a new intent, whose fees are fixed, as far as it can go now."""
        try:
            reserved, review = steps.authorize(unit, intent, allow_review=True)
        except Refusal as refusal:
            if refusal.code not in _PAYER_REFUSED:
                raise
            steps.fail(unit, intent, [], Failure(refusal.code))
            raise Refusal(refusal.code, refusal.detail, kept=True, intent=intent.id) from None
        if review:
            steps.request_review(unit, intent, reason=f"Over the limit of {review}")
        else:
            self.carry_out(unit, intent, reserved)

    def carry_out(self, unit: Unit, intent: Intent, reserved: Sequence[Transfer]) -> None:
        """Goes on from `AUTHORIZED`: at once, or after a review."""
        steps.settle(unit, intent, reserved)
