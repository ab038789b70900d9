"""What merchants, shoppers and support can do to a session. Each takes it locked, by `loading`."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from outbox.db import rows
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal, invalid, not_found
from payments.events import history
from payments.merchants.models import HashKey
from payments.providers import recovery, restored
from payments.providers.accounts import ProviderSet
from payments.providers.models import Kind, Provider
from payments.sessions import events, progress, returns, sizing, tenders
from payments.sessions.capturing import capture_amounts, captures
from payments.sessions.models import Leg, Session
from payments.sessions.shares import splits

# Leaving the card page gives the attempt back, until a session could be submitted this often.
_MAX_SUBMITS = 10


def create(
    unit: Unit,
    merchant_id: str,
    *,
    legs: Sequence[Mapping[str, Any]] = (),
    submit: bool = False,
    expires_in: int = 1800,
    **terms: Any,
) -> Session:
    """`terms` are the rest of a `SessionInput`'s fields."""
    amounts = terms.pop("splits", None)
    terms.setdefault("max_attempts", 3 if "checkout" in terms else 1)
    expires_at = unit.now + timedelta(seconds=expires_in)
    session = rows.new(
        Session, merchant_id=merchant_id, created_at=unit.now, expires_at=expires_at, **terms
    )
    session.legs = []
    history.create(unit, session)
    splits.change(unit, session, amounts)
    providers = ProviderSet(merchant_id)
    if session.checkout is not None:
        plan_checkout(session, providers)
    elif all(leg["type"] != Leg.Type.CARD for leg in legs) and (
        cards := providers.default(Kind.CARD)
    ):
        tenders.leave_room_for(session, cards)  # A card may be added later.
    for index, tender in enumerate(legs):
        _add(unit, session, providers, tender, at=f"legs.{index}.")
    if submit:
        _submit(unit, session)
    progress.advance(unit, session)
    return session


def reads_to_create(merchant_id: str, legs: Sequence[Mapping[str, Any]]) -> list[rows.Statement]:
    has_gift_card = any(leg["type"] == Leg.Type.GIFT_CARD for leg in legs)
    models = [Provider, HashKey] if has_gift_card else [Provider]
    return [rows.selecting(model, merchant_id=merchant_id) for model in models]


def add_leg(unit: Unit, session: Session, tender: Mapping[str, Any]) -> Session:
    require_collecting(unit, session)
    if tender["type"] == Leg.Type.CARD and not tender.get("amount"):
        detail = "A card added to an existing session states the amount that the shopper was shown."
        raise invalid("amount", detail)
    _add(unit, session, ProviderSet(session.merchant_id, begun_at=session.created_at), tender)
    progress.advance(unit, session)
    return session


def remove_leg(unit: Unit, session: Session, leg_id: str) -> Session:
    leg = session.find_leg(leg_id)
    if leg is None:
        raise not_found("leg")
    if not leg.removed:
        require_collecting(unit, session)
        _require_no_hold(unit, session)
        returns.remove(session, [leg])
        progress.advance(unit, session)
    return session


def remove_gift_card(unit: Unit, session: Session, leg: Leg) -> None:
    """Removes every leg of that card, and has the partly used cards pay more in its place."""
    if not leg.removed:
        require_collecting(unit, session)
        _require_no_hold(unit, session)
        returns.remove(session, [other for other in session.live_legs if other.is_same_tender(leg)])
        sizing.top_up(unit, session)
        progress.advance(unit, session)


def may_leave_card_page(session: Session) -> bool:
    legs_needed = len(session.legs) + session.max_attempts + 1 - session.attempts
    has_room = session.max_attempts < _MAX_SUBMITS and legs_needed <= tenders.MAX_LEGS
    return session.action_url is not None and has_room


def leave_card_page(unit: Unit, session: Session) -> None:
    """Gives up the attempt as a decline would, but at no cost to the shopper.

    A removed leg is never captured. If the shopper finishes that page after all, the release that
    is queued here ends the hold.
    """
    processing = session.status == Session.Status.PROCESSING and session.is_stoppable
    _require(unit, session, processing, "waiting for its cards")
    _require_no_hold(unit, session)
    session.max_attempts += 1  # `attempts` only grows, since it tells one Pay form from the next.
    history.transition(unit, session.reopen, reason="left the card page")
    kept = (Leg.Status.CAPTURED, Leg.Status.HELD)
    returns.remove(session, [leg for leg in session.live_legs if leg.status not in kept])
    progress.advance(unit, session)


def submit(unit: Unit, session: Session) -> Session:
    require_collecting(unit, session)
    if any(leg.may_hold_money for leg in session.live_legs):
        # The look-ups have to find it collecting, or they would not keep its money for a person.
        restored.require_cleared(unit, session.id, even_in_review=False)
    if unit.actor != recovery.ACTOR:  # It repeats a submit that a card has paid for since.
        splits.check_wallets(unit, session)
    _submit(unit, session)
    progress.advance(unit, session)
    return session


def cancel(unit: Unit, session: Session, *, reason: str = "") -> Session:
    if session.is_stoppable:
        _require_no_hold(unit, session)
        progress.stop(unit, session, session.cancel, events.CANCELED, reason=reason)
    elif session.has_deadline:
        detail = "It is too late to cancel: part of it is captured. A capture of 0 closes it."
        raise Refusal(Code.CANNOT_CANCEL, detail)
    elif session.status != Session.Status.CANCELED:
        capturing = session.status == Session.Status.PROCESSING
        state = "being captured" if capturing else session.status
        raise Refusal(Code.CANNOT_CANCEL, f"It is too late to cancel: the session is {state}.")
    return session


def capture(
    unit: Unit,
    session: Session,
    *,
    amount: int | None = None,
    final: bool = True,
    reference: str | None = None,
    restated: Mapping[str, int] | None = None,
) -> Session:
    """`restated` are the splits for the total that a final capture leaves."""
    if session.pending_capture and session.status == Session.Status.PROCESSING:
        raise Refusal(Code.INVALID_STATE, "Another capture is in flight. Wait for its outcome.")
    _require(unit, session, session.status == Session.Status.AUTHORIZED, "AUTHORIZED")
    parts = capture_amounts.share(session, amount, final=final)
    if any(leg.failure_code for leg in session.live_legs if leg.id in parts):
        restored.require_cleared(unit, session.id)  # Only its hold keeps such a session open.
    if restated is not None:
        if not final:
            raise invalid("splits", "Only a final capture can restate the splits.")
        total = session.amount_in_captures + sum(parts.values())
        splits.restate(unit, session, restated, total=total)
    start_capture(unit, session, parts, final=final, reference=reference)
    return session


def start_capture(
    unit: Unit,
    session: Session,
    parts: captures.Parts,
    *,
    final: bool,
    reference: str | None = None,
) -> None:
    """With no parts, it completes the session with the captures that it has."""
    restored.require_cleared(unit, session.id, even_in_review=False)
    if parts:
        captures.start(unit, session, parts, final=final, reference=reference)
        history.transition(unit, session.process, reason="capture")
    else:
        progress.close(unit, session, reason="closed")
    progress.advance(unit, session)


def require_collecting(unit: Unit, session: Session) -> None:
    _require(unit, session, session.is_collecting, "CREATED or COLLECTING")


def plan_checkout(session: Session, providers: ProviderSet) -> None:
    """Chooses and checks the providers of the page's card legs."""
    checkout = session.checkout or {}
    name, options = checkout.get("card_provider"), checkout.get("provider_options", {})
    wants_cards = name is not None or checkout.get("fallbacks") or checkout.get("save")
    if not wants_cards and providers.default(Kind.CARD) is None:
        return  # The page will take gift cards only.
    provider = providers.choose(Kind.CARD, name, field="checkout.card_provider")
    tenders.check(provider, None, session.currency, token=None, options=options, at="checkout.")
    tenders.leave_room_for(session, provider)
    tenders.plan_card(session, providers, provider, checkout, session.amount, at="checkout.")
    session.checkout = {**checkout, "card_provider": provider.name}


def _add(
    unit: Unit, session: Session, providers: ProviderSet, tender: Mapping[str, Any], *, at: str = ""
) -> None:
    if session.status == Session.Status.CREATED:
        history.transition(unit, session.collect)
    tenders.add(unit, session, providers, tender, at=at)


def _submit(unit: Unit, session: Session) -> None:
    if session.amount_remaining and all(leg.amount for leg in session.live_legs):
        detail = f"The legs leave {session.amount_remaining} of {session.amount} uncovered."
        raise Refusal(Code.AMOUNT_MISMATCH, detail, field="legs")
    tenders.check_rest(session)
    session.attempts += 1
    session.failure_code = None
    history.transition(unit, session.process, reason="submit")


def _require_no_hold(unit: Unit, session: Session) -> None:
    """Before giving money back: after a failover, it may belong to an order that was shipped."""
    has_money = any(leg.may_hold_money for leg in session.live_legs)
    restored.require_cleared(unit, session.id, even_in_review=has_money)


def _require(unit: Unit, session: Session, allowed: bool, statuses: str) -> None:
    if session.is_overdue(unit.now):
        restored.require_cleared(unit, session.id)  # It may turn out to have been paid in time.
    if session.status == Session.Status.EXPIRED or session.is_overdue(unit.now):
        ended = "is past its deadline, and keeps its captures" if session.has_captures else ""
        raise Refusal(Code.EXPIRED, f"The session {ended or 'has expired'}.")
    if not allowed:
        raise Refusal(Code.INVALID_STATE, f"The session is {session.status}, not {statuses}.")
