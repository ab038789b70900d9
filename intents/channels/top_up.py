from intents.channels.base import Channel


class TopUp(Channel):
    """From the merchant's funding account to a wallet."""

    name = "TOP_UP"
    required = ("to_account",)
