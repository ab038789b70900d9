"""Walks a session through what it did after the backup.

The lost requests are read from their effects: an authorization means that it was submitted, a
capture that it was paid, and an undo that it was given up. Each is taken before the answers that
could send the session the other way.
"""

from collections.abc import Mapping
from datetime import timedelta

from ops.recovery import evidence
from ops.recovery.evidence import Evidence
from ops.recovery.inquiry import Inquiry, is_local
from outbox import handlers
from outbox.db import rows, units
from outbox.db.units import Unit
from outbox.handlers import Result, Verdict
from outbox.models import Cause, Entry
from payments.base.errors import Refusal
from payments.providers.contract import Balance
from payments.sessions import loading, operations
from payments.sessions.models import Session
from payments.sessions.tenders import MOST_LIVE_LEGS

# A leg takes at most a balance check, a debit and an undo, and they may come one after another.
_MOST_STEPS = 3 * MOST_LIVE_LEGS + 10


def catch_up(inquiry: Inquiry, *, hold: timedelta, debited: Mapping[str, int]) -> None:
    """`debited` gives, by leg, the amounts that only the provider's dashboard shows."""
    for _ in range(_MOST_STEPS):
        if not _step(inquiry, hold, debited):
            break
    (session,) = rows.select(Session, id=inquiry.subject)
    if session.is_collecting:
        inquiry.report(
            "it may have been paid with tenders that were added after the backup. Ask the "
            f"merchant before it expires, at {session.expires_at:%Y-%m-%d %H:%M} UTC."
        )
    inquiry.report_unaccounted()


def _step(inquiry: Inquiry, hold: timedelta, debited: Mapping[str, int]) -> bool:
    """Returns whether the session moved."""
    calls = inquiry.unfinished()
    (before,) = rows.select(Session, id=inquiry.subject)
    found = evidence.gather(inquiry, before)
    news = inquiry.news(calls)
    if found.ahead or found.capturing:
        news |= _redo_local_work(inquiry, calls, found, debited)
    with units.begin(inquiry.actor) as unit:
        (session,) = loading.lock(unit, id=inquiry.subject)
        if session.is_stoppable and (inquiry.unanswered or _must_not_expire(session, found)):
            session.expires_at = max(session.expires_at, unit.now + hold)
        try:
            _repeat_lost_request(inquiry, unit, session, found)
        except Refusal as refusal:
            inquiry.report(f"it went further than its known legs allow. {refusal.detail}")
        inquiry.record(unit, news)
    return session.version != before.version


def _must_not_expire(session: Session, found: Evidence) -> bool:
    """Expiry gives the gift cards back, which is wrong if a card has paid the rest."""
    took_another_card = found.declined and session.attempts < session.max_attempts
    open_to_cards = session.is_collecting and any(leg.may_hold_money for leg in session.live_legs)
    return any([found.ahead, found.capturing, found.undone, took_another_card, open_to_cards])


def _repeat_lost_request(inquiry: Inquiry, unit: Unit, session: Session, found: Evidence) -> None:
    if found.capturing and found.undone and not found.declined:
        inquiry.report("a card was captured, although another leg was given back.")
    if session.is_collecting and any(leg.is_card for leg in found.ahead + found.capturing):
        operations.submit(unit, session)
    elif found.capturing:
        if session.status == Session.Status.AUTHORIZED:
            operations.capture(unit, session)
            inquiry.report("it is on record as captured in full. Check the amount at the provider.")
    elif not (found.ahead or found.declined):
        if session.is_collecting:  # The shopper may only have chosen another tender.
            for leg in found.undone:
                operations.remove_leg(unit, session, leg.id)
        elif found.undone:
            operations.cancel(unit, session, reason="undone after the backup")


def _redo_local_work(
    inquiry: Inquiry, calls: list[Entry], found: Evidence, debited: Mapping[str, int]
) -> dict[Entry, Result]:
    """Balance checks and house debits, which stand between the session and its later steps."""
    news, spent = {}, {leg.id for leg in found.ahead if leg not in found.declined}
    for entry in filter(is_local, calls):
        leg_id = entry.payload["leg"]
        if leg_id not in spent:
            (call,) = handlers.of(entry).prepare([entry])
            news[entry] = call()
        elif leg_id in debited:
            balance = Balance(debited[leg_id], entry.payload["currency"])
            news[entry] = Result(Verdict.DONE, "succeeded", sent=False, answer=balance)
        else:
            # Its balance is no longer what it was sized from, and a card would pay the difference.
            news[entry] = Result(Verdict.DEAD, "restored", sent=False, cause=Cause.IN_DOUBT)
            inquiry.report(
                "a gift card was debited by an amount that was lost. Read it at the provider, "
                f"and run recover --debited {leg_id}=AMOUNT."
            )
    return news
