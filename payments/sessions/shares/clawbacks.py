"""Takes a session's splits back out of their wallets as its money goes back to the shopper.

What a session was paid is made of shares: one for each split, and the merchant's own. Every refund
and dispute takes its amount from the shares that remain, so together they never take more than a
share, and the last one leaves nothing. The session is locked.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from outbox.db import rows
from outbox.db.units import Unit
from payments.base import money
from payments.events import history
from payments.ledger import accounts, transfers
from payments.ledger.models import Account, Kind, Purpose, Transfer
from payments.ledger.transfers import Checks, Move
from payments.sessions.models import Clawback, Dispute, Refund, RefundPart, Session
from payments.sessions.shares.payers import TOTALS, Shares, of_wallets

State = Clawback.State


class _Cause(NamedTuple):
    """Something that has given the shopper money back, or is about to."""

    id: str
    source: str  # The refund, dispute or session that the wallets' statements name.
    amount: int  # 0 once it has failed, or been won.
    purpose: Purpose = Purpose.REFUND
    is_pending: bool = False
    has_failed: bool = False


def reserve(unit: Unit, session: Session, refund: Refund, shares: Shares) -> None:
    """Sets aside what a new refund of ours takes, or refuses it. Its wallets are locked."""
    if not session.splits:
        return
    left = Counter(shares)
    for part in refund.parts:  # Each has its own portion, since each can fail alone.
        portion = money.apportion(part.amount, left)
        left.subtract(portion)
        cause = _Cause(part.id, refund.id, part.amount)
        _take(unit, session, cause, portion, Checks.FUNDS_AND_FREEZE)
    follow(unit, session)


def follow(unit: Unit, session: Session) -> None:
    """Brings the wallets in line with the session's refunds and disputes. It never refuses.

    Calling it when nothing has changed does nothing.
    """
    if not (session.splits and session.completed_at):
        return
    unit.write()
    causes = {cause.id: cause for cause in _causes(session)}
    standing = rows.select(Clawback, session_id=session.id, state=[State.RESERVED, State.TAKEN])
    standing = [unit.track(clawback) for clawback in standing]
    taken = _by_cause(standing)
    # A dispute that is lowered gives back all that it took, and then takes its new amount.
    undone = [each for each in standing if taken[each.cause] > causes[each.cause].amount]
    standing = [each for each in standing if each not in undone]
    missing = min(amount_gone(session), session.amount_captured) - _by_cause(standing).total()
    if undone or missing > 0 or _to_post(standing, causes):
        transfers.lock(unit, (split["account"] for split in session.splits))
        for clawback in undone:
            _restore(unit, clawback, causes[clawback.cause])
        standing += _take_missing(unit, session, missing, causes.values(), standing)
        for clawback in _to_post(standing, causes):
            _post(unit, clawback)
    _count(session, standing, causes)


def funding_account(unit: Unit, session: Session) -> Account:
    """Where splits come from, and go back to. A worker's batch reads it once."""
    name = session.merchant_id, Kind.FUNDING, session.currency
    return unit.read_once(accounts.house_account, unit, *name)


def amount_gone(session: Session) -> int:
    """What the shopper has had back of what they paid, or is about to. It may be more."""
    pending = sum(leg.amount_refunding for leg in session.live_legs)
    return session.amount_captured - session.amount_kept + pending


def _causes(session: Session) -> list[_Cause]:
    # What happens at the provider counts first towards money that a short capture left unused.
    unused = {
        leg.id: leg.amount_refunded + leg.amount_disputed - leg.amount_given_back
        for leg in session.live_legs
    }

    def beyond_unused(leg_id: str, amount: int) -> int:
        spare = min(amount, unused[leg_id])
        unused[leg_id] -= spare
        return amount - spare

    causes = []
    for part in rows.select(RefundPart, leg_id=list(unused)):
        is_pending = part.status == RefundPart.Status.PENDING
        has_failed = part.status == RefundPart.Status.FAILED
        amount = 0 if has_failed else part.amount
        if part.adopted_from and not is_pending:
            amount = beyond_unused(part.leg_id, amount)
        causes.append(
            _Cause(part.id, part.refund_id, amount, Purpose.REFUND, is_pending, has_failed)
        )
    for dispute in rows.select(Dispute, leg_id=list(unused)):
        amount = beyond_unused(dispute.leg_id, dispute.amount_withheld)
        causes.append(_Cause(dispute.id, dispute.id, amount, Purpose.DISPUTE))
    # A removed leg that was given back and then disputed too lowers what the session keeps.
    rest = amount_gone(session) - sum(cause.amount for cause in causes)
    return [*causes, _Cause(session.id, session.id, max(0, rest))]


def _take_missing(
    unit: Unit, session: Session, missing: int, causes: Iterable[_Cause], standing: list[Clawback]
) -> list[Clawback]:
    """For what happened at a provider. One that found the shares empty takes any that come back."""
    left: Counter[str | None] = Counter({s["account"]: s["amount"] for s in session.splits or ()})
    left[None] = session.amount_captured - left.total()
    for clawback in standing:
        left[clawback.account_id] -= clawback.amount
    taken, new = _by_cause(standing), []
    for cause in causes:
        if (amount := min(cause.amount - taken[cause.id], missing)) > 0:
            shares = money.apportion(amount, left)
            left.subtract(shares)
            missing -= amount
            new += _take(unit, session, cause, shares, Checks.NONE)
    return new


def _take(
    unit: Unit, session: Session, cause: _Cause, shares: Shares, checks: Checks
) -> list[Clawback]:
    funding, reserved = funding_account(unit, session), {}
    for account, amount in of_wallets(shares).items():
        payer, moves = unit.lock_one(Account, account), [Move(funding, amount, cause.purpose)]
        reservation = transfers.reserve(unit, payer, moves, source=cause.source, checks=checks)
        reserved[account] = reservation.transfers[0].id
    _show_on_refund(unit, session.id, cause, of_wallets(shares))
    return [
        unit.create(
            Clawback,
            merchant_id=session.merchant_id,
            session_id=session.id,
            cause=cause.id,
            account_id=account,
            amount=amount,
            transfer_id=reserved.get(account or ""),
            created_at=unit.now,
        )
        for account, amount in shares.items()
        if amount
    ]


def _show_on_refund(unit: Unit, session_id: str, cause: _Cause, more: dict[str, int]) -> None:
    if cause.purpose == Purpose.REFUND and cause.source != session_id:
        refund = unit.lock_one(Refund, cause.source)
        history.amend(refund, splits=dict(Counter(refund.splits) + Counter(more)))


def _to_post(standing: list[Clawback], causes: dict[str, _Cause]) -> list[Clawback]:
    return [c for c in standing if c.state == State.RESERVED and not causes[c.cause].is_pending]


def _post(unit: Unit, clawback: Clawback) -> None:
    clawback.state = State.TAKEN
    if clawback.transfer_id:
        transfers.post(unit, [unit.lock_one(Transfer, clawback.transfer_id)])


def _restore(unit: Unit, clawback: Clawback, cause: _Cause) -> None:
    if clawback.account_id and not cause.has_failed:  # One that failed shows what it had taken.
        _show_on_refund(unit, clawback.session_id, cause, {clawback.account_id: -clawback.amount})
    if clawback.state == State.RESERVED and not cause.has_failed:
        _post(unit, clawback)  # The ledger voids only for a source that has failed.
    if clawback.transfer_id:
        transfer = unit.lock_one(Transfer, clawback.transfer_id)
        if clawback.state == State.RESERVED:
            transfers.void(unit, [transfer])
        else:
            transfers.give_back(unit, transfer, clawback.amount, Purpose.REVERSAL)
    clawback.state = State.RESTORED


def _count(session: Session, standing: list[Clawback], causes: dict[str, _Cause]) -> None:
    totals: Counter[tuple[str | None, str]] = Counter()
    for clawback in standing:
        if clawback.state == State.RESERVED:
            total = "amount_refunding"
        elif causes[clawback.cause].purpose == Purpose.DISPUTE:
            total = "amount_disputed"
        else:
            total = "amount_refunded"
        totals[clawback.account_id, total] += clawback.amount
    for split in session.splits or ():
        for total in TOTALS:
            split[total] = totals[split["account"], total]


def _by_cause(clawbacks: list[Clawback]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for clawback in clawbacks:
        totals[clawback.cause] += clawback.amount
    return totals
