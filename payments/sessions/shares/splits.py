"""What a session pays into wallets. `clawbacks` takes it back.

Wallets are checked while nobody has paid yet. Once a card has, they are always credited.
"""

from collections.abc import Mapping

from outbox.db.units import Unit
from payments.base.errors import Code, Refusal
from payments.ledger import accounts, payees, transfers
from payments.ledger.models import Purpose
from payments.ledger.transfers import Checks, Move
from payments.sessions.models import Session, Split
from payments.sessions.shares import clawbacks


def change(unit: Unit, session: Session, amounts: Mapping[str, int] | None) -> None:
    """Sets the splits, by account id, before it is submitted. None keeps them for a new amount."""
    if amounts is not None:
        _set(session, amounts)
        session.splits_total = None  # On hold, a session collects again after a declined capture.
    _require_within(session, session.amount)
    if amounts:
        check_wallets(unit, session)


def restate(unit: Unit, session: Session, amounts: Mapping[str, int], *, total: int) -> None:
    """Sets the splits for the `total` that a final capture leaves."""
    accepted = amounts_of(session)
    _set(session, amounts)
    _require_within(session, total)
    session.splits_total = total
    check_wallets(unit, session, accepted=accepted)


def check_wallets(unit: Unit, session: Session, *, accepted: Mapping[str, int] = {}) -> None:
    """Refuses a wallet that cannot receive its split, unless that much was `accepted` before."""
    amounts = amounts_of(session)
    named = {
        f"splits.{index}.account": account
        for index, account in enumerate(amounts)
        if amounts[account] > accepted.get(account, 0)
    }
    wallets = unit.read_once(payees.read, session.merchant_id, tuple(named.values()))
    accounts.require_usable(wallets, session.merchant_id, session.currency, named)
    for field, account in named.items():
        payees.check_cap(unit, wallets[account], amounts[account], field=field)


def pay(unit: Unit, session: Session) -> None:
    """Credits the wallets, in the unit that completes the session."""
    if not session.splits:
        return
    shrink(session, to=session.amount_captured)
    amounts = {account: amount for account, amount in amounts_of(session).items() if amount}
    funding = clawbacks.funding_account(unit, session)
    wallets = unit.read_once(payees.read, session.merchant_id, tuple(amounts))
    moves = [Move(wallets[account], amount, Purpose.SPLIT) for account, amount in amounts.items()]
    transfers.pay(unit, funding, moves, source=session.id, checks=Checks.NONE)
    if clawbacks.amount_gone(session):  # At the provider, while it was open.
        clawbacks.follow(unit, session)


def shrink(session: Session, *, to: int) -> None:
    """Scales the splits, rounded down, if `to` is less than the total that they were stated for."""
    total = session.splits_total or session.amount
    for split in session.splits or ():
        split["amount"] = split["amount"] * min(to, total) // total


def amounts_of(session: Session) -> dict[str, int]:
    return {split["account"]: split["amount"] for split in session.splits or ()}


def _set(session: Session, amounts: Mapping[str, int]) -> None:
    session.splits = [
        Split(account=to, amount=amount, amount_refunded=0, amount_refunding=0, amount_disputed=0)
        for to, amount in amounts.items()
    ] or None


def _require_within(session: Session, total: int) -> None:
    if (amount := sum(amounts_of(session).values())) > total:
        detail = f"The splits come to {amount}, and the session pays only {total}."
        raise Refusal(Code.AMOUNT_MISMATCH, detail, field="splits")
