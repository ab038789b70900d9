"""Stripe's webhooks. A signed event only says which operation to look up."""

from collections.abc import Mapping

import stripe

from payments.providers import replies
from payments.providers.contract import Forged
from payments.providers.drivers import rest
from payments.providers.drivers.stripe import payouts
from payments.providers.drivers.stripe.api import Api

# Stripe signs each delivery afresh. The SDK checks no age unless it is given one.
_TOLERANCE_SECONDS = 300


def read(api: Api, headers: Mapping[str, str], body: bytes) -> list[str]:
    signature, secret = headers.get("Stripe-Signature"), api.settings.get("webhook_secret")
    try:
        stripe.WebhookSignature.verify_header(body, signature, secret, _TOLERANCE_SECONDS)
    except (stripe.SignatureVerificationError, ValueError, TypeError):
        # The last two come of a body that is not UTF-8, and of a signature that is not ASCII.
        raise Forged from None
    if (event := replies.json_object(body)) is None:
        raise Forged
    related = rest.dig(event, "related_object", "id")
    if not rest.is_id(related, "obp_"):
        return rest.keys_of(rest.dig(event, "data", "object"))
    try:
        return rest.keys_of(payouts.read(api, related))  # A v2 event carries only the id.
    except rest.Missing:
        return []
