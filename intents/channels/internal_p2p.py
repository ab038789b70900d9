from intents.channels.base import Channel


class InternalP2P(Channel):
    """From one wallet to another."""

    name = "INTERNAL_P2P"
    required = ("from_account", "to_account")
