"""A method with no hold can be paid just as its page is being closed.

The release is then refused. That is no failure: the authorization is looked up once more, the leg
is recorded as taken, and `returns` refunds it like any removed leg.
"""

from outbox import entries
from outbox.db import rows
from outbox.db.units import Unit
from outbox.models import Cause, Entry, State
from payments.events import history
from payments.providers.contract import Answer, Status
from payments.providers.work import Action
from payments.sessions import calls, events
from payments.sessions.models import Leg, Session
from payments.sessions.models.legs import LegPayload
from payments.sessions.outside import reads

ALREADY_CAPTURED = "already_captured"


def follow(unit: Unit, session: Session, leg: Leg, entry: Entry, answer: Answer) -> bool:
    """Says whether it has dealt with the answer."""
    if not leg.is_closing_page:
        return False
    if entry.action == Action.RELEASE_HOLD:
        refused = answer.status is Status.DECLINED and answer.code == ALREADY_CAPTURED
        return refused and _ask_again(unit, session, leg, entry)
    if entry.action != Action.AUTHORIZE_PSP or answer.captured:
        return False
    if answer.status in (Status.SUCCEEDED, Status.DECLINED):
        _treat_as_refused(unit, session, leg)
    return True


def stop_asking(unit: Unit, leg: Leg) -> None:
    """A read of its movements has told all that the look-up could."""
    if leg.is_closing_page and leg.awaiting == Action.AUTHORIZE_PSP:
        entries.withdraw(unit, calls.key(Action.AUTHORIZE_PSP, leg), even_if_sent=True)


def _ask_again(unit: Unit, session: Session, leg: Leg, release: Entry) -> bool:
    key = calls.key(Action.AUTHORIZE_PSP, leg)
    if not rows.first(Entry, key=key, state=State.WITHDRAWN):
        return False
    # It has had an answer, so it is only looked up, and never sent again.
    authorization = unit.lock_one(Entry, key)
    authorization.reopen()
    authorization.due_at, unit.made_work_due = unit.now, True
    leg.awaiting, leg.read_after_answer = Action.AUTHORIZE_PSP, True
    session.version += 1
    release.end(State.REPLACED, unit.now)
    return True


def _treat_as_refused(unit: Unit, session: Session, leg: Leg) -> None:
    """It was a hold after all, which somebody captured at the provider."""
    leg.awaiting = ""
    releases = unit.lock(Entry, subject=session.id, action=Action.RELEASE_HOLD)
    # Each replay adds a number to the key, and only the latest can be replayed in its turn.
    own = (entry for entry in releases if LegPayload.of(entry).leg == leg.id)
    release = max(own, key=lambda entry: (len(entry.key), entry.key))
    release.end(State.DEAD, unit.now, cause=Cause.REFUSED)
    reads.queue(unit, session, leg, reason="refused")
    history.announce(unit, events.RETURN_FAILED, session)
