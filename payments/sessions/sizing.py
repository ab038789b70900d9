"""Gives an amount to a leg that was added without one."""

from outbox.db.units import Unit
from payments.base.failures import Failure
from payments.events import history
from payments.sessions import returns
from payments.sessions.models import Leg, Session


def size_gift(session: Session, leg: Leg) -> None:
    """It takes all that it can, but leaves either nothing or an amount that a card can pay."""
    wanted = session.amount_remaining
    left = max(0, wanted - (leg.balance or 0))
    if left:
        left = max(left, session.card_minimum)
        left += -left % session.card_step
    if left < wanted:
        leg.amount = wanted - left
        return
    if wanted:
        leg.failure_code = Failure.INSUFFICIENT_FUNDS
    returns.remove(session, [leg])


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
