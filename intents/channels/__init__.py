"""The ways that money moves. To add one, subclass `Channel` and list it here."""

from intents.channels.bank_transfer import BankTransfer
from intents.channels.base import Channel
from intents.channels.internal import InternalP2P, TopUp
from intents.channels.merchant_invoice import MerchantInvoice

CHANNELS: dict[str, Channel] = {
    channel.name: channel for channel in (BankTransfer(), InternalP2P(), MerchantInvoice(), TopUp())
}
