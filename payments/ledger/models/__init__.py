from payments.ledger.models.accounts import Account, Incoming, Kind, Limit, read_balances
from payments.ledger.models.house import GiftCard, Receipt
from payments.ledger.models.transfers import Entry as LedgerEntry
from payments.ledger.models.transfers import Purpose, Transfer

__all__ = [
    "Account",
    "GiftCard",
    "Incoming",
    "Kind",
    "LedgerEntry",
    "Limit",
    "Purpose",
    "Receipt",
    "Transfer",
    "read_balances",
]
