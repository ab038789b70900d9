"""Records one provider's answer as one fact about one leg. What follows is left to `progress`."""

from datetime import timedelta

from outbox.db.units import Unit
from outbox.models import Entry
from payments.base.encryption import Secret
from payments.base.failures import Failure
from payments.events import history
from payments.providers import pin_guesses
from payments.providers.contract import Answer, Balance, Status
from payments.sessions import takings
from payments.sessions.models import Leg, Session
from payments.sessions.models.legs import LegPayload, Taking, Undo
from payments.sessions.refunding import debts, refunds
from payments.sessions.refunding.allocation import Share

# How long most card networks keep a hold, for providers that do not say.
_DEFAULT_HOLD = timedelta(days=7)


def record_balance(
    unit: Unit, session: Session, leg: Leg, balance: Balance | Failure | None
) -> None:
    if isinstance(balance, Balance):
        _uncount_pin(leg)
    if not isinstance(balance, Balance):
        _fail(unit, session, leg, Answer(Status.DECLINED, failure=balance or Failure.INVALID_TOKEN))
    elif balance.currency != session.currency:
        _fail(unit, session, leg, Answer(Status.DECLINED, failure=Failure.CURRENCY_MISMATCH))
    else:
        leg.awaiting, leg.balance = "", min(balance.amount, session.amount)


def record_balance_discarded(unit: Unit, session: Session, leg: Leg) -> None:
    """Support gave up asking. A leg that cannot be sized cannot pay."""
    _fail(unit, session, leg, Answer(Status.DECLINED))


def record_debit(unit: Unit, session: Session, leg: Leg, answer: Answer) -> None:
    history.amend(leg, within=session, provider_reference=answer.reference or None)
    knows_card = answer.status is Status.SUCCEEDED or answer.failure is Failure.INSUFFICIENT_FUNDS
    if knows_card and leg.balance is None:  # Otherwise its balance check has proved the PIN.
        _uncount_pin(leg)
    if answer.status is Status.SUCCEEDED:
        leg.awaiting = ""
        _fail_if_short(leg, answer)
        history.transition(unit, leg.capture, within=session)
    elif answer.status is Status.DECLINED:
        _fail(unit, session, leg, answer)


def record_authorization(unit: Unit, session: Session, leg: Leg, answer: Answer) -> None:
    history.amend(
        leg,
        within=session,
        provider_reference=answer.reference or None,
        last4=answer.last4 or leg.last4,
        action_url=answer.action_url if answer.status is Status.REQUIRES_ACTION else "",
    )
    if answer.status is Status.SUCCEEDED:
        leg.awaiting, leg.captured_at_once = "", answer.captured
        _note_method(leg, answer)
        _fail_if_short(leg, answer)
        if answer.captured:
            history.transition(unit, leg.capture_at_once, within=session)
        else:
            leg.hold_expires_at = answer.expires_at or unit.now + _DEFAULT_HOLD
            leg.multi_capture = answer.multi_capture
            history.transition(unit, leg.hold, within=session)
    elif answer.status is Status.DECLINED:
        _fail(unit, session, leg, answer)
    elif answer.status is Status.REQUIRES_ACTION and leg.status == Leg.Status.PENDING:
        leg.awaiting = ""
        if leg.off_session:  # Nobody will answer the challenge, so it is released.
            leg.failure_code = Failure.AUTHENTICATION_REQUIRED
        history.transition(unit, leg.require_action, within=session)


def record_capture(unit: Unit, session: Session, leg: Leg, entry: Entry, answer: Answer) -> None:
    if answer.status is Status.SUCCEEDED:
        asked = LegPayload.of(entry)
        capture = Taking(key=entry.key, amount=asked.amount or 0, reference=answer.reference)
        takings.record_capture(unit, session, leg, capture, final=asked.final)
    elif answer.status is Status.DECLINED:
        _note_decline(leg, answer)  # It stays HELD, since the hold still has to be released.
        session.version += 1


def record_release(unit: Unit, session: Session, leg: Leg, answer: Answer) -> None:
    if answer.status is Status.SUCCEEDED and leg.has_paid:
        leg.amount_releasing = 0
        session.version += 1
    elif answer.status is Status.SUCCEEDED:
        history.transition(unit, leg.finish_release, within=session)


def record_undo(unit: Unit, session: Session, leg: Leg, entry: Entry, answer: Answer) -> None:
    """One that succeeded can be declined later, and the money is then owed again."""
    refunded = session.amount_refunded
    session.version += not leg.removed  # No change of status will show it.
    if answer.status is Status.SUCCEEDED:
        asked = LegPayload.of(entry)
        undo = Undo(key=entry.key, amount=asked.amount or 0, reference=entry.reference)
        if (taking := takings.index_of(leg, asked.original_reference or "")) is not None:
            undo["taking"] = taking
        leg.recorded_undos = [*leg.undos, undo]
    elif answer.status is Status.DECLINED and leg.undos:
        leg.recorded_undos = [undo for undo in leg.undos if undo["key"] not in (entry.key, "")]
        if leg.status == Leg.Status.CANCELED and leg.amount_to_undo:
            history.transition(unit, leg.start_cancel, within=session, reason="taken_back")
    if session.amount_refunded != refunded:  # An outside refund was taken for the same money.
        refunds.restate(unit, session, [])
    if (freed := session.amount_refunded - refunded) > 0:
        unit.write()
        debts.count_new_refund(unit, session, [Share(leg, freed)])


def _note_method(leg: Leg, answer: Answer) -> None:
    leg.method = answer.method or (None if answer.captured else "card")
    leg.brand = answer.brand or None
    if leg.save_card and answer.saved_token:
        leg.saved_token = Secret.seal(answer.saved_token)


def _fail_if_short(leg: Leg, answer: Answer) -> None:
    """The leg takes the provider's amount, so that exactly that much is given back."""
    if answer.amount and answer.amount != leg.amount:
        leg.amount, leg.failure_code = answer.amount, Failure.AMOUNT_MISMATCH


def _uncount_pin(leg: Leg) -> None:
    """It was counted as a guess when the leg was added."""
    if leg.pin and leg.token:
        pin_guesses.uncount(leg.provider, leg.token.reveal())


def _fail(unit: Unit, session: Session, leg: Leg, answer: Answer) -> None:
    _note_decline(leg, answer)
    history.transition(unit, leg.fail, within=session, reason=answer.failure)


def _note_decline(leg: Leg, answer: Answer) -> None:
    leg.awaiting, leg.failure_code, leg.provider_code = "", answer.failure, answer.code or None
