"""The outbox's handler for every call that a session makes."""

from collections.abc import Mapping

from outbox.db import rows
from outbox.db.units import Unit
from outbox.handlers import Result, Verdict
from outbox.models import Entry
from payments.events import history
from payments.providers.contract import Answer, Status
from payments.providers.handlers import ProviderHandler, Tender
from payments.providers.work import Action
from payments.sessions import answers, events, loading, progress, refunds
from payments.sessions.models import Leg, Session

ACTIONS = [action for action in Action if action != Action.PAYOUT]

_ANSWERS = {
    Action.DEBIT_GIFT: answers.of_debit,
    Action.AUTHORIZE_PSP: answers.of_authorization,
    Action.CAPTURE_PSP: answers.of_capture,
    Action.RELEASE_HOLD: answers.of_undo,
    Action.CANCEL_GIFT: answers.of_undo,
    Action.REFUND: answers.of_undo,
}


class SessionHandler(ProviderHandler[Session]):
    def tenders(self, entries: list[Entry]) -> list[Tender]:
        legs = rows.by_id(Leg, (entry.payload["leg"] for entry in entries))
        return [_tender(legs[entry.payload["leg"]]) for entry in entries]

    def lock(self, unit: Unit, entries: list[Entry]) -> Mapping[str, Session]:
        sessions = loading.lock(unit, id=[entry.subject for entry in entries])
        return {session.id: session for session in sessions}

    def record(self, unit: Unit, subject: Session, entry: Entry, result: Result) -> None:
        session, answer = subject, result.answer
        leg = _leg_of(session, entry)
        action_url = session.action_url
        if entry.action == Action.CHECK_BALANCE:
            if result.verdict is Verdict.DONE:
                answers.of_balance(unit, session, leg, answer)
        elif answer and "refund" in entry.payload:
            refunds.record(unit, session, leg, entry.payload["refund"], answer)
        elif answer:
            _ANSWERS[Action(entry.action)](unit, session, leg, answer)
        progress.advance(unit, session)
        if session.action_url not in (None, action_url):
            history.announce(unit, events.ACTION_REQUIRED, session)
        if _is_refused_undo(entry, answer):
            history.announce(unit, events.RETURN_FAILED, session)

    def do_without(self, unit: Unit, subject: Session, entry: Entry) -> None:
        answers.of_no_balance(unit, subject, _leg_of(subject, entry))
        progress.advance(unit, subject)


def _leg_of(session: Session, entry: Entry) -> Leg:
    (leg,) = [leg for leg in session.legs if leg.id == entry.payload["leg"]]
    return leg


def _tender(leg: Leg) -> Tender:
    return Tender(leg.token.reveal() if leg.token else None, leg.driver_options)


def _is_refused_undo(entry: Entry, answer: Answer | None) -> bool:
    return "undo" in entry.payload and answer is not None and answer.status is Status.DECLINED
