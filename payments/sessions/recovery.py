"""Walks a session through what it did in the lost time.

The lost requests are read from their effects: an authorization means that it was submitted, a
capture that it was paid, and an undo that it was given up. Each is taken before the answers that
could send the session the other way.
"""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet

from outbox.db import rows, units
from outbox.db.units import Unit
from outbox.handlers import Result, Verdict
from outbox.models import Cause, Entry, RestoredSubject
from payments.base.errors import Refusal
from payments.base.failures import Failure
from payments.providers import restored
from payments.providers.contract import Answer, Balance, Status
from payments.providers.models import Provider
from payments.providers.recovery import ACTOR, Inquiry, is_local, took_effect
from payments.providers.work import Action
from payments.sessions import calls, loading, lost_changes, operations, progress
from payments.sessions.capturing import capture_recovery
from payments.sessions.capturing.capture_recovery import Evidence
from payments.sessions.handlers import SessionHandler
from payments.sessions.models import Leg, Session
from payments.sessions.models.legs import LegPayload
from payments.sessions.models.sessions import OPEN
from payments.sessions.outside import reads
from payments.sessions.tenders import MAX_LIVE_LEGS

# A leg takes at most a balance check, a debit and an undo, and they may come one after another.
# Each capture takes two steps more.
_MAX_STEPS = 3 * MAX_LIVE_LEGS + 250
# An outside capture pays a session only if it is read before the deadline.
_TIME_TO_READ = timedelta(days=3)


def unfinished() -> QuerySet[Session, str]:
    return Session.objects.filter(status__in=OPEN).values_list("id", flat=True)


def catch_up(inquiry: Inquiry) -> None:
    if not rows.first(Session, id=inquiry.subject):
        return
    lost_changes.repeat_fallbacks(inquiry)
    for _ in range(_MAX_STEPS):
        if not _step(inquiry):
            break
    (session,) = rows.select(Session, id=inquiry.subject)
    if session.is_collecting and not inquiry.errors:
        inquiry.report(
            "it may have been paid with tenders that were added in the lost time. Ask the "
            "merchant whether they saw it complete."
        )
    is_short = session.is_paid and session.amount_captured < session.amount
    if is_short and session.splits and not session.splits_total:
        inquiry.report(
            "its splits were scaled to what was captured. Ask the merchant whether they restated "
            "them, and correct the wallets with adjustments."
        )
    inquiry.report_unaccounted()


def lift_holds(unit: Unit, payments: QuerySet[RestoredSubject]) -> int:
    """Returns how many. A session that only its hold kept from completing completes now."""
    kept = Session.objects.filter(
        id__in=payments.exclude(findings="").values("subject"),
        status__in=OPEN,
        capture=Session.Capture.MANUAL,
    )
    ids = list(kept.values_list("id", flat=True))
    lifted = restored.clear(payments)
    for session in loading.lock(unit, id=ids):
        if session.has_captures:
            progress.advance(unit, session)
    return lifted


def _step(inquiry: Inquiry) -> bool:
    """Returns whether the session moved."""
    awaited = inquiry.unfinished()
    (before,) = rows.select(Session, id=inquiry.subject)
    found = _gather(inquiry, before)
    news = inquiry.news(awaited)
    if found.ahead or found.capturing:
        news |= _redo_local_work(inquiry, awaited, found)
    with units.begin(ACTOR) as unit:
        (session,) = loading.lock(unit, id=inquiry.subject)
        if session.has_deadline and (inquiry.unanswered or _must_not_expire(session, found)):
            session.expires_at = max(session.expires_at, unit.now + inquiry.hold)
        for leg in found.captured_outside:
            session.expires_at = max(session.expires_at, unit.now + _TIME_TO_READ)
            reads.queue(unit, session, leg, reason=ACTOR)
        try:
            _repeat_lost_request(inquiry, unit, session, found)
        except Refusal as refusal:
            inquiry.report(f"it went further than its known legs allow. {refusal.detail}")
        inquiry.record(unit, news)
        has_moved = session.version != before.version
        session.version += not has_moved and session.expires_at != before.expires_at
    return has_moved


def _gather(inquiry: Inquiry, session: Session) -> Evidence:
    evidence = Evidence()
    if session.has_deadline:
        for leg in session.live_legs:
            if leg.provider_name != Provider.HOUSE:
                _follow(inquiry, session, leg, evidence)
    return evidence


def _follow(inquiry: Inquiry, session: Session, leg: Leg, evidence: Evidence) -> None:
    def probe(action: Action, key: str = "", **own: Any) -> Answer:
        terms = {"amount": leg.amount or session.amount_remaining, "currency": session.currency}
        key = key or calls.key(action, leg)
        answer = inquiry.probe(action, key, leg.provider_id, leg=leg.id, **terms | own)
        takes = action in (Action.DEBIT_GIFT, Action.CAPTURE_PSP)
        if takes and answer.status is Status.SUCCEEDED and answer.amount:
            evidence.taken[leg.id] = answer.amount
        return answer

    opener = Action.AUTHORIZE_PSP if leg.is_card else Action.DEBIT_GIFT
    reference, has_no_hold = leg.provider_reference, leg.captured_at_once
    if leg.status in (Leg.Status.PENDING, Leg.Status.REQUIRES_ACTION):
        opened = probe(opener)
        queued = leg.awaiting == opener or leg.status == Leg.Status.REQUIRES_ACTION
        if opened.status is not Status.ABSENT and not queued:
            evidence.ahead.append(leg)
        if opened.status is Status.DECLINED:
            evidence.declined.append(leg)
        if not took_effect(opened):
            return
        reference, has_no_hold = opened.reference, opened.captured
    original: dict[str, Any] = {
        "original_key": calls.key(opener, leg),
        "original_reference": reference,
    }
    if has_no_hold:
        refund = probe(Action.REFUND, calls.key(Action.CANCEL_GIFT, leg), **original)
        if refund.status is not Status.ABSENT:
            evidence.undone.append(leg)
        elif not leg.is_taken:
            evidence.paid_at_once.append(leg)
        return
    if leg.is_card and (leg.is_taken or leg.awaiting == Action.CAPTURE_PSP):
        return  # Its capture is on record, so it shows no lost request.
    if leg.failure_code and session.has_captures:
        return  # So is its failure, and no capture can follow that.
    if leg.amount_held:
        original |= {"amount": leg.amount_held, "captured_before": leg.amount_taken}
    if leg.multi_capture and session.status == Session.Status.AUTHORIZED:
        key = calls.capture_key(leg, final=False)
        parcel = probe(Action.CAPTURE_PSP, key, final=False, **original)
        is_hold_gone = parcel.status is Status.DECLINED and parcel.failure == Failure.HOLD_EXPIRED
        if parcel.status is not Status.ABSENT and parcel.amount and not is_hold_gone:
            evidence.taken[leg.id] = parcel.amount
            evidence.capturing.append(leg)
            evidence.still_held.append(leg)
            evidence.declined += [] if took_effect(parcel) else [leg]
            return
        if took_effect(parcel):
            inquiry.report(f"the provider has {key}, but does not say for how much.")
            evidence.captured_outside.append(leg)  # Its movements do.
            return
    if leg.is_card:
        capture = probe(Action.CAPTURE_PSP, **original)
        refused = capture.status is Status.DECLINED
        # Some providers say this of any hold that has ended, whether or not a capture was sent.
        if refused and capture.failure == Failure.HOLD_EXPIRED:
            evidence.undone.append(leg)
            return
        if capture.status is not Status.ABSENT:
            evidence.capturing.append(leg)
            evidence.declined += [leg] if refused else []
            return
    # Even an undo that was refused shows that the leg had been given up.
    undo = probe(Action.RELEASE_HOLD if leg.is_card else Action.CANCEL_GIFT, **original)
    if undo.status is not Status.ABSENT:
        evidence.undone.append(leg)
    elif session.status != Session.Status.AUTHORIZED:
        return
    elif not leg.is_card:
        unused = probe(Action.REFUND, calls.unused_key(leg), **original)
        if took_effect(unused) and unused.amount:
            evidence.unused[leg.id] = unused.amount
    elif leg.amount_held and (
        inquiry.amount_captured(leg.provider, reads.payment_of(session, leg)) > leg.amount_taken
    ):
        evidence.captured_outside.append(leg)


def _must_not_expire(session: Session, found: Evidence) -> bool:
    """Expiry gives the gift cards back, which is wrong if a card has paid the rest."""
    took_another_card = found.declined and session.attempts < session.max_attempts
    open_to_cards = session.is_collecting and any(leg.may_hold_money for leg in session.live_legs)
    went_on = found.ahead or found.capturing or found.undone or found.unused or took_another_card
    return bool(
        went_on or found.paid_at_once or open_to_cards or _may_have_left_card_page(session, found)
    )


def _repeat_lost_request(inquiry: Inquiry, unit: Unit, session: Session, found: Evidence) -> None:
    is_authorized = session.status == Session.Status.AUTHORIZED
    # A final capture releases the cards that it does not need.
    undone = [leg for leg in found.undone if not (is_authorized and leg.is_card)]
    if found.capturing and undone and not found.declined:
        inquiry.report("a card was captured, although another leg was given back.")
    if session.is_collecting and any(leg.is_card for leg in found.ahead + found.capturing):
        lost_changes.repeat_edit(inquiry, unit, session, found.ahead)
        operations.submit(unit, session)
    elif found.capturing:
        if is_authorized:
            capture_recovery.repeat_capture(inquiry, unit, session, found)
    elif is_authorized and (found.undone or found.unused):
        capture_recovery.repeat_ending(inquiry, unit, session, found)
    elif _may_have_left_card_page(session, found):
        operations.leave_card_page(unit, session)
    elif not (found.ahead or found.declined):
        if session.is_collecting:  # The shopper may only have chosen another tender.
            for leg in found.undone:
                operations.remove_leg(unit, session, leg.id)
        elif found.undone:
            operations.cancel(unit, session, reason="undone in the lost time")


def _may_have_left_card_page(session: Session, found: Evidence) -> bool:
    """On the checkout, a released card need not mean the end: another may have paid instead."""
    on_checkout = session.checkout is not None and session.status == Session.Status.PROCESSING
    # Some providers show a page that was closed as declined. With attempts left, that reopens it.
    ended = found.undone + (found.declined if session.attempts >= session.max_attempts else [])
    return on_checkout and not found.ahead and any(leg.is_card for leg in ended)


def _redo_local_work(
    inquiry: Inquiry, awaited: list[Entry], found: Evidence
) -> dict[Entry, Result]:
    """Balance checks and house debits, which stand between the session and its later steps."""
    news, spent = {}, {leg.id for leg in found.ahead if leg not in found.declined}
    for entry in filter(is_local, awaited):
        leg_id = LegPayload.of(entry).leg
        if leg_id not in spent:
            (call,) = SessionHandler().calls([entry])
            news[entry] = call()
        elif debited := found.taken.get(leg_id) or inquiry.debited.get(leg_id):
            balance = Balance(debited, LegPayload.of(entry).currency)
            news[entry] = Result(Verdict.DONE, "succeeded", sent=False, answer=balance)
        else:
            # Its balance is no longer what it was sized from, and a card would pay the difference.
            news[entry] = Result(Verdict.DEAD, "restored", sent=False, cause=Cause.IN_DOUBT)
            inquiry.report(
                "a gift card was debited by an amount that was lost. Read it at the provider, "
                f"and run recover --debited {leg_id}=AMOUNT."
            )
    return news
