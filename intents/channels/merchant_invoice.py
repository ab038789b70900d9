from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from intents import steps
from intents.channels.base import Channel
from intents.models import Intent
from outbox.db.units import Unit

DEFAULT_SECONDS = 900


class MerchantInvoice(Channel):
    """Waits for a payer, and touches no money until then. `intents.invoices` ends it."""

    name = "MERCHANT_INVOICE"
    required = ("to_account",)
    optional = ("expires_in",)

    def start(self, unit: Unit, intent: Intent, data: Mapping[str, Any]) -> None:
        steps.parties(intent)
        intent.expires_at = unit.now + timedelta(seconds=data.get("expires_in", DEFAULT_SECONDS))
