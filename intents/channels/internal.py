"""The channels that only move money within the ledger, and settle at once."""

from intents.channels.base import Channel


class InternalP2P(Channel):
    """From one wallet to another."""

    name = "INTERNAL_P2P"
    required = ("from_account", "to_account")


class TopUp(Channel):
    """From the merchant's funding account to a wallet."""

    name = "TOP_UP"
    required = ("to_account",)
