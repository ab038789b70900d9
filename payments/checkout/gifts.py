"""Adds and removes the shopper's gift cards. No other kind of leg is reachable from here."""

from django.http import HttpRequest
from django.utils import timezone

from payments.checkout import changes, guessing, numbers
from payments.checkout.notices import Notice, Setback
from payments.providers.accounts import Roster
from payments.providers.models import Kind
from payments.sessions import operations, tenders
from payments.sessions.models import Leg, Session


def add(request: HttpRequest, session: Session, typed: str, *, legs: int) -> None:
    """`legs` is how many the session had when the form was shown.

    The provider is asked first, while the shopper waits, so that a mistyped number leaves no leg.
    """
    number = numbers.clean(typed)
    _check(session, number, legs)
    guessing.count(request, session)
    provider = Roster(session.merchant_id).choose(Kind.GIFT_CARD, None)
    token, balance = numbers.look_up(provider, number)
    with changes.to(session, refused=Notice.GIFT_UNKNOWN) as (unit, session):
        # Again, and before the balance is judged: a double click's twin may just have spent it.
        _check(session, number, legs)
        if balance.currency != session.currency:
            raise Setback(Notice.GIFT_CURRENCY)
        if balance.amount <= 0:
            raise Setback(Notice.GIFT_EMPTY)
        tender = {"type": Leg.Type.GIFT_CARD, "token": token, "provider": provider.name}
        operations.add_leg(unit, session, tender)


def remove(session: Session, leg_id: str) -> None:
    with changes.to(session) as (unit, session):
        leg = session.find_leg(leg_id)
        if leg is None or leg.type != Leg.Type.GIFT_CARD:
            raise Setback(Notice.CHANGED)
        operations.remove_leg(unit, session, leg.id)


def _check(session: Session, number: str, legs_shown: int) -> None:
    if not session.is_collecting or session.is_overdue(timezone.now()):
        raise Setback(Notice.CHANGED)
    same = [leg for leg in session.legs if _is_card_numbered(leg, number)]
    if any(not leg.removed for leg in same):
        raise Setback(Notice.GIFT_ALREADY_ADDED)
    if any(leg.position >= legs_shown for leg in same):
        raise Setback(Notice.CHANGED)  # This form has been sent before.
    if any(leg.may_hold_money for leg in same):
        raise Setback(Notice.GIFT_RETURNING)
    if not session.amount_remaining:
        raise Setback(Notice.GIFT_NOT_NEEDED)
    # Room is kept for a card in each attempt.
    if (
        len(session.live_legs) + 1 >= tenders.MOST_LIVE_LEGS
        or len(session.legs) + session.max_attempts >= tenders.MOST_LEGS
    ):
        raise Setback(Notice.GIFT_TOO_MANY)


def _is_card_numbered(leg: Leg, number: str) -> bool:
    if leg.type != Leg.Type.GIFT_CARD or leg.token is None:
        return False
    return numbers.are_alike(leg.token.reveal(), number)
