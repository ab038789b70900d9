"""What the providers show of a session that could still go either way."""

from dataclasses import dataclass, field

from ops.recovery.inquiry import Inquiry, took_effect
from payments.base.failures import Failure
from payments.providers.contract import Answer, Status
from payments.providers.models import Provider
from payments.providers.work import Action
from payments.sessions import calls
from payments.sessions.models import Leg, Session


@dataclass
class Evidence:
    """Live legs, by what has become of them."""

    ahead: list[Leg] = field(default_factory=list)  # Unsent here, but debited or authorized there.
    declined: list[Leg] = field(default_factory=list)
    capturing: list[Leg] = field(default_factory=list)  # Cards whose capture was sent.
    undone: list[Leg] = field(default_factory=list)


def gather(inquiry: Inquiry, session: Session) -> Evidence:
    evidence = Evidence()
    if session.is_stoppable:
        for leg in session.live_legs:
            if leg.provider_name != Provider.HOUSE:
                _follow(inquiry, session, leg, evidence)
    return evidence


def _follow(inquiry: Inquiry, session: Session, leg: Leg, evidence: Evidence) -> None:
    def probe(action: Action, **original: str | None) -> Answer:
        terms = {"amount": leg.amount or session.amount_remaining, "currency": session.currency}
        key = calls.key(action, leg)
        return inquiry.probe(action, key, leg.provider_id, leg=leg.id, **terms, **original)

    opener = Action.AUTHORIZE_PSP if leg.is_card else Action.DEBIT_GIFT
    reference = leg.provider_reference
    if leg.status in (Leg.Status.PENDING, Leg.Status.REQUIRES_ACTION):
        opened = probe(opener)
        queued = leg.awaiting == opener or leg.status == Leg.Status.REQUIRES_ACTION
        if opened.status is not Status.ABSENT and not queued:
            evidence.ahead.append(leg)
        if opened.status is Status.DECLINED:
            evidence.declined.append(leg)
        if not took_effect(opened):
            return
        reference = opened.reference
    original = {"original_key": calls.key(opener, leg), "original_reference": reference}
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
