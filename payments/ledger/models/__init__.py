from payments.ledger.models.accounts import Account, Incoming, Kind, Limit, read_balances
from payments.ledger.models.house import GiftCard, Receipt
from payments.ledger.models.transfers import Entry, Purpose, Transfer

__all__ = [
    "Account",
    "Entry",
    "GiftCard",
    "Incoming",
    "Kind",
    "Limit",
    "Purpose",
    "Receipt",
    "Transfer",
    "read_balances",
]
