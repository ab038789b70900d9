"""Refunds. Parts are reserved under the session's lock, so ours never exceed what a leg took."""

from collections.abc import Callable, Mapping
from typing import Any

from django_fsm import can_proceed

from outbox import entries
from outbox.db import rows
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal, not_found
from payments.base.failures import Failure
from payments.events import history
from payments.ledger import transfers
from payments.providers import drivers
from payments.providers.contract import Answer, Status
from payments.providers.models import Provider
from payments.sessions import calls, events, takings
from payments.sessions.models import Leg, Refund, RefundPart, Session
from payments.sessions.models.refunds import ORIGINAL
from payments.sessions.refunding import debts, disabled_cards, store_credit
from payments.sessions.refunding.allocation import Allocation, Rule, Share, nearest_amounts, share
from payments.sessions.shares import clawbacks, payers


def preview(
    session: Session,
    *,
    amount: int | None = None,
    leg_id: str | None = None,
    allocation: str = Allocation.GIFT_FIRST,
    destination: str = ORIGINAL,
) -> list[Share]:
    """Which legs a refund would be of. With no amount, it is of all that is left."""
    if not session.is_paid:
        raise Refusal(Code.INVALID_STATE, f"The session is {session.status}: it has not been paid.")
    legs = [leg for leg in session.legs if leg_id in (None, leg.id)]
    if not legs:
        raise not_found("leg in this session", field="leg")
    left = min(sum(leg.amount_refundable for leg in legs), session.amount_refundable)
    if not left or (amount or left) > left:
        counting = "disputes and " if session.amount_disputed else ""
        detail = f"{left} is left to refund, counting {counting}the refunds that are pending."
        raise Refusal(Code.REFUND_EXCEEDS_CAPTURED, detail, field="amount")
    legs = [leg for leg in legs if leg.amount_refundable]
    if destination != ORIGINAL:  # No provider is asked, so none of their rules apply.
        return share(amount or left, legs, allocation, {})
    providers = rows.by_id(Provider, (leg.provider_id for leg in legs))
    rules = {leg.id: _rule(providers[leg.provider_id], session.currency) for leg in legs}
    shares = share(amount or left, legs, allocation, rules)
    disabled_cards.refuse_refund_to(leg for leg, _ in shares)
    for leg, part in shares:
        if not rules[leg.id].allows(part):
            step, least = rules[leg.id]
            rule = f"only multiples of {step}" if part % step else f"at least {least}"
            detail = f"{leg.provider_name} refunds {rule}, and would get {part}."
            if near := [
                n for n in nearest_amounts(amount or left, legs, allocation, rules) if n <= left
            ]:
                detail += f" A refund of {' or '.join(map(str, near))} would work."
            raise Refusal(Code.AMOUNT_MISMATCH, detail, field="amount")
    return shares


def preview_wallets(
    session: Session,
    amount: int,
    *,
    destination: str = ORIGINAL,
    splits: Mapping[str, int] | None = None,
) -> dict[str, int]:
    """What each wallet would pay of a refund. It refuses what `request` would, and locks none."""
    wallet = store_credit.wallet(session, destination)
    paid_by = payers.of_wallets(payers.plan(session, amount, splits))
    if wallet:  # A unit that is never begun can only read.
        store_credit.check_cap(Unit("preview"), wallet, amount, paid_by)
    return paid_by


def request(
    unit: Unit,
    session: Session,
    shares: list[Share],
    *,
    destination: str = ORIGINAL,
    splits: Mapping[str, int] | None = None,
    is_retry: bool = False,
    **labels: Any,
) -> Refund:
    """Starts a refund of the shares that `preview` gave for the locked session.

    `splits` says what each wallet pays of it. `labels` are its `reason`, `reference`, `metadata`.
    """
    if not shares:
        raise Refusal(Code.REFUND_EXCEEDS_CAPTURED, "Nothing is left to refund.", field="amount")
    amount = sum(part for _, part in shares)
    wallet = store_credit.wallet(session, destination)
    plan = payers.plan(session, amount, splits)
    paid_by = payers.of_wallets(plan)
    transfers.lock(
        unit, [split["account"] for split in session.splits or ()], [wallet] if wallet else []
    )
    if wallet:
        store_credit.check_cap(unit, wallet, amount, paid_by)
    pieces = list(takings.spread_refund(unit, shares)) if destination == ORIGINAL else []
    shares = [piece.share for piece in pieces] or shares
    refund = create(unit, session, shares, destination=destination, **labels)
    debts.count_new_refund(unit, session, shares, is_retry=is_retry)
    clawbacks.reserve(unit, session, refund, plan)
    if refund.is_store_credit:
        store_credit.pay(unit, refund, wallet)
        _succeed_at_once(unit, session, refund, [leg for leg, _ in shares])
        return refund
    for ((leg, _), taking), part in zip(pieces, refund.parts, strict=True):
        part.taking = taking
        calls.refund(unit, session, leg, part)
    return refund


def create(unit: Unit, session: Session, shares: list[Share], **fields: Any) -> Refund:
    """Adds a pending refund, and reserves its amounts."""
    refund = Refund(
        merchant_id=session.merchant_id,
        session_id=session.id,
        amount=sum(amount for _, amount in shares),
        currency=session.currency,
        created_at=unit.now,
        **fields,
    )
    refund.parts = []
    session.version += 1
    history.create(unit, refund, reason=refund.reason or "")
    for leg, amount in shares:
        part = RefundPart(
            merchant_id=session.merchant_id, refund_id=refund.id, leg_id=leg.id, amount=amount
        )
        refund.parts.append(part)
        history.create(unit, part, within=refund)
        leg.amount_refunding += amount
    return refund


def record(
    unit: Unit, session: Session, leg: Leg, refund_id: str, answer: Answer, *, key: str = ""
) -> None:
    """Records the answer about a part. A part that fails frees its amount again.

    `key` says which, if the refund has several.
    """
    refund = unit.lock_one(Refund, refund_id)
    refund.parts = [unit.track(part) for part in refund.parts]
    (part,) = [part for part in refund.parts if key in ("", part.key)]
    history.amend(part, within=refund, provider_reference=answer.reference or None)
    if answer.status not in (Status.SUCCEEDED, Status.DECLINED):
        return
    refunded_before, to_undo_before = leg.amount_refunded, leg.amount_to_undo
    if part.status == RefundPart.Status.PENDING:
        leg.amount_refunding -= part.amount
        if part.adopted_from:
            leg.amount_adopting -= part.amount
    else:
        leg.amount_refunded -= part.amount
    if answer.status is Status.SUCCEEDED:
        leg.amount_refunded += part.amount
        history.transition(unit, part.succeed, within=refund)
    else:
        part.failure_code, part.provider_code = answer.failure, answer.code or None
        history.transition(unit, part.fail, within=refund, reason=answer.failure)
        if part.adopted_from:
            leg.amount_adopted -= part.amount
        if leg.removed or not session.is_paid:  # An unpaid session counts what it owes itself.
            part.amount_made_good = part.amount
        else:
            part.amount_made_good = debts.amount_replaced(unit, leg, part)
        # What it gave back of unused money is owed as that again, and not twice.
        part.amount_made_good = max(part.amount_made_good, leg.amount_to_undo - to_undo_before)
    clawbacks.follow(unit, session)
    _restate_refund(unit, session, refund, part)
    if leg.amount_refunded != refunded_before and session.is_paid and not leg.removed:
        restate(unit, session, [leg])
    else:
        session.version += 1


def _succeed_at_once(unit: Unit, session: Session, refund: Refund, legs: list[Leg]) -> None:
    for leg, part in zip(legs, refund.parts, strict=True):
        leg.amount_refunding -= part.amount
        leg.amount_refunded += part.amount
        history.transition(unit, part.succeed, within=refund)
    clawbacks.follow(unit, session)
    _restate_refund(unit, session, refund, refund.parts[-1])
    restate(unit, session, legs)


def withdraw_excess(unit: Unit, session: Session) -> None:
    """Fails the unsent parts that a dispute or an outside refund has left no room for."""
    legs = {leg.id: leg for leg in session.live_legs if excess(session, leg)}
    if not legs:
        return
    unit.write()
    pending = rows.select(
        RefundPart, leg_id=list(legs), status=RefundPart.Status.PENDING, adopted_from=None
    )
    # Newest first, but first of all those that cannot fit their own leg, which may make room.
    pending.sort(key=lambda part: _own_excess(legs[part.leg_id]) > 0)
    for part in map(unit.track, reversed(pending)):
        leg = legs[part.leg_id]
        if excess(session, leg) and entries.withdraw(unit, part.key):
            refused = Answer(Status.DECLINED, failure=Failure.AMOUNT_TOO_LARGE)
            record(unit, session, leg, part.refund_id, refused, key=part.key)


def excess(session: Session, leg: Leg) -> int:
    """How far pending refunds would overpay the leg or its session, if the leg has any."""
    if not leg.amount_refunding:
        return 0
    pending = sum(each.amount_refunding for each in session.live_legs)
    return max(0, _own_excess(leg), pending - session.amount_kept)


def _own_excess(leg: Leg) -> int:
    return leg.amount_given_back + leg.amount_refunding - leg.amount_captured


def _rule(provider: Provider, currency: str) -> Rule:
    driver = drivers.of(provider)
    return Rule(step=driver.amount_step(currency), minimum=driver.smallest_refund)


def _restate_refund(unit: Unit, session: Session, refund: Refund, changed: RefundPart) -> None:
    statuses = {part.status for part in refund.parts}
    if statuses == {RefundPart.Status.SUCCEEDED}:
        history.transition(unit, refund.succeed)
        history.announce(unit, events.REFUND_SUCCEEDED, refund, subject=session.id)
    elif statuses == {RefundPart.Status.FAILED}:
        history.transition(unit, refund.fail)
    elif RefundPart.Status.PENDING not in statuses and can_proceed(refund.succeed_in_part):
        history.transition(unit, refund.succeed_in_part)
        history.announce(unit, events.REFUND_PARTIALLY_SUCCEEDED, refund, subject=session.id)
    if changed.status == RefundPart.Status.FAILED:
        history.announce(unit, events.REFUND_FAILED, refund, subject=session.id)


def restate(unit: Unit, session: Session, legs: list[Leg]) -> None:
    """Gives a paid session and these legs the statuses that their refunds call for."""
    # Going back to COMPLETED is not announced, since `session.completed` tells a shop to ship.
    # The refund's own event says what happened.
    for leg in legs:
        history.transition(unit, _mark(leg, leg.amount or 0), within=session, reason="refund")
    history.transition(unit, _mark(session, session.amount_captured), reason="refund")
    if session.status == Session.Status.FULLY_REFUNDED:
        history.announce(unit, events.FULLY_REFUNDED, session)
    elif session.status == Session.Status.PARTIALLY_REFUNDED:
        history.announce(unit, events.PARTIALLY_REFUNDED, session)


def _mark(paid: Leg | Session, taken: int) -> Callable[[], None]:
    """The transition to the status that the amount refunded calls for."""
    if not paid.amount_refunded:
        return paid.mark_unrefunded
    return paid.mark_refunded if paid.amount_refunded >= taken else paid.mark_partially_refunded
