"""Moves money. A transfer is reserved, and then posted or voided, exactly once.

Transfers that are reserved together have one payer, and succeed or fail together. Only that payer
is locked, so a fee account or a busy shop makes nobody wait. A refusal leaves nothing moved.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from outbox.db.units import Unit
from payments.base import guards
from payments.base.errors import Code, Refusal, invalid
from payments.ledger import folding, limits
from payments.ledger.models import Account, Incoming, Kind, LedgerEntry, Limit, Purpose, Transfer
from payments.ledger.models.accounts import HOUSE_KINDS

# Well below 2**53, JavaScript's largest exact integer, since refunds, undone debits and concurrent
# credits are never refused and may pass it.
MAX_BALANCE = 10**15
# All money comes out of a funding account, so this keeps every sum within a `bigint`.
MAX_HOUSE_BALANCE = 2**62

_ZONE_AND_WHETHER_LIMITED = """
(SELECT time_zone FROM merchants_merchant WHERE id = account.merchant_id),
EXISTS (SELECT FROM ledger_limit
        WHERE (merchant_id, tier, currency) = (account.merchant_id, account.tier, account.currency))
"""


class Move(NamedTuple):
    to: Account
    amount: int
    purpose: Purpose = Purpose.PAYMENT


class Reservation(NamedTuple):
    transfers: list[Transfer]
    review: Limit | None  # The limit that requires a manual review, if any.


def pay(unit: Unit, payer: Account, moves: Sequence[Move], *, source: str) -> list[Transfer]:
    """Reserves and posts in one step."""
    transfers = reserve(unit, payer, moves, source=source).transfers
    post(unit, transfers)
    return transfers


def reserve(
    unit: Unit, payer: Account, moves: Sequence[Move], *, source: str, allow_review: bool = False
) -> Reservation:
    """Sets the money aside, so that nothing else can spend it."""
    total = sum(move.amount for move in moves)
    _check_balance_ceiling(payer, moves, total)
    review = None
    if payer.kind not in HOUSE_KINDS:
        payer, review = _hold(unit, payer.id, total, allow_review=allow_review)
    return Reservation(
        [_add(unit, payer, move.to.id, move.amount, source, move.purpose) for move in moves], review
    )


def reserved_for(unit: Unit, source: str) -> list[Transfer]:
    """Locks what an earlier unit reserved."""
    return unit.lock(Transfer, source=source, status=Transfer.Status.RESERVED)


def post(unit: Unit, transfers: Sequence[Transfer]) -> None:
    incoming = []  # The entries of accounts that are not locked.
    for transfer in transfers:
        guards.change(transfer, transfer.post)
        debit = _add_entry(unit, transfer, transfer.from_account_id, -transfer.amount)
        incoming.append(_add_entry(unit, transfer, transfer.to_account_id, transfer.amount))
        if transfer.paid_by_house:
            incoming.append(debit)
        else:
            payer = unit.lock_one(Account, transfer.from_account_id)
            payer.reserved -= transfer.amount
            payer.folded -= transfer.amount
    for e in incoming:
        unit.create(Incoming, merchant_id=e.merchant_id, account_id=e.account_id, amount=e.amount)
    folding.fold_at_random(unit, [entry.account_id for entry in incoming])


def void(unit: Unit, transfers: Sequence[Transfer]) -> None:
    for transfer in transfers:
        guards.change(transfer, transfer.void)
        if not transfer.paid_by_house:
            payer = unit.lock_one(Account, transfer.from_account_id)
            payer.reserved -= transfer.amount
            limits.count(payer, -transfer.amount, transfer.counted_on)


def give_back(unit: Unit, original: Transfer, amount: int, purpose: Purpose) -> Transfer:
    """Returns money that went to a house account. It is owed, so nothing refuses it."""
    if purpose == Purpose.UNDO:
        limits.count(unit.lock_one(Account, original.from_account_id), -amount, original.counted_on)
    payee = original.from_account_id
    transfer = _add(unit, original.to_account, payee, amount, original.source, purpose)
    post(unit, [transfer])
    return transfer


def require_active(payer: Account) -> None:
    if payer.status == Account.Status.FROZEN:
        raise Refusal(Code.ACCOUNT_FROZEN, "The account is frozen: it can receive, but not pay.")


def _hold(
    unit: Unit, account_id: str, amount: int, *, allow_review: bool
) -> tuple[Account, Limit | None]:
    """Sets the amount aside, or refuses it. Also returns the limit that asks for a review."""
    payer, (zone, limited) = folding.lock(unit, account_id, also=_ZONE_AND_WHETHER_LIMITED)
    require_active(payer)
    if amount > (available := payer.folded - payer.reserved):
        detail = f"This takes {amount} with its fees, and the account has {available} available."
        raise Refusal(Code.INSUFFICIENT_FUNDS, detail)
    limits.roll_over(payer, unit.now.astimezone(ZoneInfo(zone)).date())
    review = None
    if limited and payer.kind == Kind.WALLET:
        review = limits.check(payer, amount, allow_review=allow_review)
    payer.reserved += amount
    limits.count(payer, amount, payer.spent_on)
    return payer, review


def _check_balance_ceiling(payer: Account, moves: Sequence[Move], total: int) -> None:
    changes = Counter({payer: -total} if payer.kind in HOUSE_KINDS else {})
    for move in moves:
        if (move.to.merchant_id, move.to.currency) != (payer.merchant_id, payer.currency):
            raise ValueError("A transfer stays within one merchant and one currency.")
        changes[move.to] += move.amount
    for account, change in changes.items():
        ceiling = MAX_HOUSE_BALANCE if account.kind in HOUSE_KINDS else MAX_BALANCE
        # `folded` lacks only a few credits, so the exact balance is read only near the ceiling.
        near = abs(account.folded + change) > ceiling // 4
        if near and abs(account.balance + change) > max(ceiling, abs(account.balance)):
            detail = f"This would take the balance of {account.id} past the largest, {ceiling}."
            raise invalid("amount", detail)


def _add(
    unit: Unit, payer: Account, payee_id: str, amount: int, source: str, purpose: Purpose
) -> Transfer:
    return unit.create(
        Transfer,
        merchant_id=payer.merchant_id,
        from_account_id=payer.id,
        to_account_id=payee_id,
        amount=amount,
        currency=payer.currency,
        source=source,
        purpose=purpose,
        counted_on=payer.spent_on,
        created_at=unit.now,
    )


def _add_entry(unit: Unit, transfer: Transfer, account_id: str, amount: int) -> LedgerEntry:
    return unit.create(
        LedgerEntry,
        merchant_id=transfer.merchant_id,
        account_id=account_id,
        transfer_id=transfer.id,
        amount=amount,
        currency=transfer.currency,
        source=transfer.source,
        purpose=transfer.purpose,
        created_at=unit.now,
    )
