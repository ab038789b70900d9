"""What a shopper can do. Each action checks, under the session's lock, that its form still applies.

Gift cards are the only legs that a shopper can add by number or remove.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import get_language

from outbox.db import units
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal
from payments.checkout import guessing, numbers
from payments.checkout.notices import FormError, Notice
from payments.providers import restored
from payments.providers.accounts import ProviderSet
from payments.providers.contract import Balance
from payments.providers.models import Kind
from payments.sessions import loading, operations, returns, tenders
from payments.sessions.models import Leg, Session


def add_gift_card(request: HttpRequest, session: Session, typed: str, *, legs: int) -> None:
    """`legs` is how many the session had when the form was shown.

    The provider is asked first, while the shopper waits, so that a mistyped number leaves no leg.
    """
    number = numbers.clean(typed)
    _check_addable(session, number, legs)
    provider = ProviderSet(session.merchant_id).choose(Kind.GIFT_CARD, None)
    debited = [leg for leg in _legs_of(session, number) if leg.may_hold_money]
    known_spelling = next((leg.token.reveal() for leg in debited if leg.token), number)
    with guessing.counted(request, session):
        token, balance = numbers.look_up(provider, known_spelling)
    # A card that looks empty is added even so, if it is about to get money back.
    refilling = balance.amount <= 0 and (
        any(leg.removed for leg in debited)
        or returns.awaiting_repayment([tenders.gift_card(provider, token)])
    )
    with _locked(session, refused=Notice.GIFT_UNKNOWN) as (unit, session):
        # Checked again, and before the balance: a double click's other request may have spent it.
        _check_addable(session, number, legs)
        if not refilling:
            _check_balance(session, number, balance)
        tender = {"type": Leg.Type.GIFT_CARD, "token": token, "provider": provider.name}
        operations.add_leg(unit, session, tender)


def remove_gift_card(session: Session, leg_id: str) -> None:
    with _locked(session) as (unit, session):
        leg = session.find_leg(leg_id)
        if leg is None or leg.type != Leg.Type.GIFT_CARD:
            raise FormError(Notice.CHANGED)
        operations.remove_gift_card(unit, session, leg)


def pay(session: Session, *, amount: int, attempt: int) -> None:
    """`amount` and `attempt` are as the page showed them. Each attempt starts at most once."""
    with _locked(session, refused=Notice.CARD_UNSUPPORTED) as (unit, session):
        if attempt <= session.attempts:
            return
        busy = session.is_adding_a_gift or is_leaving_card_page(session)
        if busy or amount != amount_due(session):
            raise FormError(Notice.CHANGED)
        session.checkout = terms = {**(session.checkout or {}), "page_language": get_language()}
        if needs_a_card(session):
            card = {
                "type": Leg.Type.CARD,
                "amount": session.amount_remaining,
                "provider": terms.get("card_provider"),
                "provider_options": terms.get("provider_options", {}),
            }
            operations.add_leg(unit, session, card)
        operations.submit(unit, session)


def leave_card_page(session: Session, *, attempt: int) -> None:
    """Does nothing if that attempt has ended, or if its card is already known to be approved."""
    with _locked(session) as (unit, session):
        if attempt == session.attempts and operations.may_leave_card_page(session):
            operations.leave_card_page(unit, session)


def is_leaving_card_page(session: Session) -> bool:
    """Whether an attempt was given up, with no decline, and its card may yet hold money."""
    given_up = session.is_collecting and session.failure_code is None
    return given_up and any(x.is_card and x.removed and x.may_hold_money for x in session.legs)


def cancel(session: Session) -> None:
    with _locked(session) as (unit, session):
        if may_cancel(session) and not session.is_overdue(unit.now):
            operations.cancel(unit, session, reason="shopper")


def may_cancel(session: Session) -> bool:
    """An authorized payment is an order that the shop may be shipping: only the shop cancels it."""
    return session.is_stoppable and session.status != Session.Status.AUTHORIZED


def amount_due(session: Session) -> int:
    """What paying now would put on cards, counting any that the merchant has added."""
    cards = [leg for leg in session.live_legs if leg.is_card and leg.is_unsent]
    return session.amount_remaining + sum(leg.amount or 0 for leg in cards)


def needs_a_card(session: Session) -> bool:
    """Whether something is left, and no card of the merchant's is there to take the rest."""
    rest_is_taken = any(leg.is_card and leg.amount is None for leg in session.live_legs)
    return session.amount_remaining > 0 and not rest_is_taken


@contextmanager
def _locked(
    session: Session, *, refused: Notice = Notice.CHANGED
) -> Iterator[tuple[Unit, Session]]:
    """Yields the session as it is under its lock, which a second click or tab has to wait for.

    A `Refusal` is worded for merchants, so it becomes a notice: `refused` if the provider cannot
    take the tender.
    """
    try:
        with units.begin("shopper") as unit:
            yield unit, loading.lock_one(unit, session.id, merchant_id=session.merchant_id)
    except Refusal as refusal:
        if restored.stage(session.id) != restored.Stage.CLEARED:
            raise FormError(Notice.ON_HOLD) from None
        raise FormError(
            refused if refusal.code is Code.INVALID_REQUEST else Notice.CHANGED
        ) from None


def _check_addable(session: Session, number: str, legs_shown: int) -> None:
    if not session.is_collecting or session.is_overdue(timezone.now()):
        raise FormError(Notice.CHANGED)
    same = _legs_of(session, number)
    live = [leg for leg in same if not leg.removed]
    sent_before = any(leg.position >= legs_shown for leg in same)
    can_pay_more = session.amount_remaining and all(leg.is_taken for leg in live)
    if live and (sent_before or not can_pay_more):
        raise FormError(Notice.GIFT_ALREADY_ADDED)
    if sent_before:
        raise FormError(Notice.CHANGED)
    if not session.amount_remaining:
        raise FormError(Notice.GIFT_NOT_NEEDED)
    if not tenders.free_slots(session):
        raise FormError(Notice.GIFT_TOO_MANY)


def _check_balance(session: Session, number: str, balance: Balance) -> None:
    if balance.currency != session.currency:
        raise FormError(Notice.GIFT_CURRENCY)
    if balance.amount <= 0:
        spent_here = any(not leg.removed for leg in _legs_of(session, number))
        raise FormError(Notice.GIFT_ALREADY_ADDED if spent_here else Notice.GIFT_EMPTY)


def _legs_of(session: Session, number: str) -> list[Leg]:
    return [leg for leg in session.legs if leg.type == "gift_card" and leg.has_number(number)]
