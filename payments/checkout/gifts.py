"""Adds and removes the shopper's gift cards. No other kind of leg is reachable from here."""

from django.http import HttpRequest
from django.utils import timezone

from payments.checkout import changes, guessing, numbers
from payments.checkout.notices import Notice, Setback
from payments.providers.accounts import Roster
from payments.providers.contract import Balance
from payments.providers.models import Kind
from payments.sessions import operations, returns, tenders
from payments.sessions.models import Leg, Session


def add(request: HttpRequest, session: Session, typed: str, *, legs: int) -> None:
    """`legs` is how many the session had when the form was shown.

    The provider is asked first, while the shopper waits, so that a mistyped number leaves no leg.
    """
    number = numbers.clean(typed)
    _check(session, number, legs)
    provider = Roster(session.merchant_id).choose(Kind.GIFT_CARD, None)
    debited = [leg for leg in _legs_of(session, number) if leg.may_hold_money]
    known_spelling = next((leg.token.reveal() for leg in debited if leg.token), number)
    with guessing.counted(request, session):
        token, balance = numbers.look_up(provider, known_spelling)
    # A card that looks empty is added even so, if it is about to get money back.
    refilling = balance.amount <= 0 and (
        any(leg.removed for leg in debited)
        or returns.awaiting_repayment([tenders.gift_card(provider, token)])
    )
    with changes.to(session, refused=Notice.GIFT_UNKNOWN) as (unit, session):
        # Again, and before the balance is judged: a double click's twin may just have spent it.
        _check(session, number, legs)
        if not refilling:
            _check_balance(session, number, balance)
        tender = {"type": Leg.Type.GIFT_CARD, "token": token, "provider": provider.name}
        operations.add_leg(unit, session, tender)


def remove(session: Session, leg_id: str) -> None:
    with changes.to(session) as (unit, session):
        leg = session.find_leg(leg_id)
        if leg is None or leg.type != Leg.Type.GIFT_CARD:
            raise Setback(Notice.CHANGED)
        operations.remove_gift_card(unit, session, leg)


def _check(session: Session, number: str, legs_shown: int) -> None:
    if not session.is_collecting or session.is_overdue(timezone.now()):
        raise Setback(Notice.CHANGED)
    same = _legs_of(session, number)
    live = [leg for leg in same if not leg.removed]
    sent_before = any(leg.position >= legs_shown for leg in same)
    can_pay_more = session.amount_remaining and all(leg.is_taken for leg in live)
    if live and (sent_before or not can_pay_more):
        raise Setback(Notice.GIFT_ALREADY_ADDED)
    if sent_before:
        raise Setback(Notice.CHANGED)
    if not session.amount_remaining:
        raise Setback(Notice.GIFT_NOT_NEEDED)
    if not tenders.free_slots(session):
        raise Setback(Notice.GIFT_TOO_MANY)


def _check_balance(session: Session, number: str, balance: Balance) -> None:
    if balance.currency != session.currency:
        raise Setback(Notice.GIFT_CURRENCY)
    if balance.amount <= 0:
        spent_here = any(not leg.removed for leg in _legs_of(session, number))
        raise Setback(Notice.GIFT_ALREADY_ADDED if spent_here else Notice.GIFT_EMPTY)


def _legs_of(session: Session, number: str) -> list[Leg]:
    return [leg for leg in session.legs if leg.type == "gift_card" and leg.has_number(number)]
