from collections.abc import Mapping, Sequence
from typing import Any

from intents.channels.base import Channel
from intents.models import Intent
from outbox.db.units import Unit
from payments.base.encryption import Secret
from payments.base.errors import invalid
from payments.ledger.models import Transfer
from payments.providers import drivers, work
from payments.providers.accounts import Roster
from payments.providers.contract import Driver, Unsupported
from payments.providers.models import Kind

_OUR_FIELDS = {"token": "destination"}


class BankTransfer(Channel):
    """From a wallet to a bank. The money stays reserved until `intents.handlers` hears back."""

    name = "BANK_TRANSFER"
    required = ("from_account", "destination")
    optional = ("provider",)

    def start(self, unit: Unit, intent: Intent, data: Mapping[str, Any]) -> None:
        provider = Roster(intent.merchant_id).choose(Kind.PAYOUT, data.get("provider"))
        _require_payable(drivers.of(provider), intent, data["destination"])
        intent.provider_id, intent.destination = provider.id, Secret.seal(data["destination"])
        super().start(unit, intent, data)

    def carry_out(self, unit: Unit, intent: Intent, reserved: Sequence[Transfer]) -> None:
        work.enqueue(
            unit,
            work.Action.PAYOUT,
            work.Payload(amount=intent.received, currency=intent.currency),
            key=intent.payout_key,
            subject=intent,
            provider_id=str(intent.provider_id),
            reason="bank_transfer",
        )


def _require_payable(driver: Driver, intent: Intent, destination: str) -> None:
    try:
        driver.check(intent.received, intent.currency, token=destination, options={})
    except Unsupported as error:
        raise invalid(_OUR_FIELDS.get(error.field, error.field), str(error)) from None
