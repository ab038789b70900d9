"""Gives an amount to a leg that was added without one.

A gift card or a wallet takes all that it can. It leaves an amount that a bank card can pay, unless
the session's other gift cards can pay the rest.
"""

from outbox.db.units import Unit
from payments.base.failures import Failure
from payments.events import history
from payments.sessions import calls, returns, tenders
from payments.sessions.models import Leg, Session


def size_gift(unit: Unit, session: Session, leg: Leg) -> None:
    """Sets its amount, removes it, or leaves it unsized until a balance is known."""
    if leg.balance is None:
        _check_balance(unit, session, leg)
        return
    wanted = session.amount_remaining
    amount = min(wanted, leg.balance)
    with_room = _leaving_room_for_a_card(session, amount)
    if with_room < amount:
        others = [other for other in _unspent(session) if not other.is_same_tender(leg)]
        if unchecked := [o for o in others if o.amount is None and o.balance is None]:
            for other in unchecked:
                _check_balance(unit, session, other)
            return
        if amount + sum(other.balance_left for other in others) >= wanted:
            leg.amount = amount
            top_up(unit, session)
            return
    if with_room:
        leg.amount = with_room
    elif not (amount and session.is_collecting and session.checkout is not None):
        # On the checkout it stays on standby instead: the next card typed may cover the rest.
        leg.failure_code = Failure.INSUFFICIENT_FUNDS if wanted else None
        returns.remove(session, [leg])


def top_up(unit: Unit, session: Session) -> None:
    """Has gift cards that were only partly used pay more. A debit is fixed, so each gets a leg."""
    unspent = _unspent(session)
    wanted = session.amount_remaining - sum(o.balance_left for o in unspent if not o.amount)
    for leg in unspent:
        if wanted > 0 and leg.amount:
            tenders.add_again(unit, session, leg)
            wanted -= leg.balance_left


def is_being_repaid(session: Session, leg: Leg) -> bool:
    """Whether a removed leg of the same card may still have some of its money."""
    return any(o.removed and o.may_hold_money and o.is_same_tender(leg) for o in session.legs)


def size_card(unit: Unit, session: Session) -> Failure | None:
    """A card with no amount takes the rest. Returns why the legs cannot pay, if they cannot."""
    rest = session.amount_remaining
    card = next((leg for leg in session.live_legs if leg.amount is None), None)
    if card is None:
        return Failure.AMOUNT_MISMATCH if rest else None
    if not rest:
        returns.remove(session, [card])
        return None
    card.amount = rest
    if rest < session.card_minimum:
        card.failure_code = Failure.AMOUNT_TOO_SMALL
        history.transition(unit, card.fail, within=session, reason=Failure.AMOUNT_TOO_SMALL)
        return Failure.AMOUNT_TOO_SMALL
    return None


def _check_balance(unit: Unit, session: Session, leg: Leg) -> None:
    """A balance is read once, so not while this session is about to change it."""
    earlier = [o for o in session.live_legs if o.position < leg.position and not o.is_taken]
    changing = is_being_repaid(session, leg) or any(o.is_same_tender(leg) for o in earlier)
    if leg.is_unsent and not changing:
        calls.check_balance(unit, session, leg)


def _leaving_room_for_a_card(session: Session, amount: int) -> int:
    if left := session.amount_remaining - amount:
        left = max(left, session.card_minimum)
        left += -left % session.card_step
    return max(0, session.amount_remaining - left)


def _unspent(session: Session) -> list[Leg]:
    """One leg for each gift card or wallet that may be able to pay more."""
    gifts = [leg for leg in session.legs if not leg.is_card]
    unsized: list[Leg] = []
    for leg in gifts:
        if not (leg.removed or leg.amount or any(o.is_same_tender(leg) for o in unsized)):
            unsized.append(leg)
    partly_used = [
        leg
        for n, leg in enumerate(gifts)
        if not leg.removed
        and leg.amount
        and leg.balance_left
        # A later leg of the same card has spent that balance, or has shown that it cannot be spent.
        and not any(o.is_same_tender(leg) for o in gifts[n + 1 :] if o.amount or not o.removed)
    ]
    return unsized + partly_used[: tenders.free_slots(session)]
