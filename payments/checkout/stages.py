"""Where a payment stands, as its shopper sees it."""

from enum import StrEnum, auto

from django.utils import timezone

from outbox.db import rows
from outbox.models import Entry
from payments.providers.work import Action
from payments.sessions import calls
from payments.sessions.models import Session


class Stage(StrEnum):
    CHOOSING = auto()
    ADDING = auto()  # A gift card is being debited.
    PROCESSING = auto()
    AT_PROVIDER = auto()  # The card provider's page waits for the shopper.
    CHECKING = auto()  # They are back from it, and the provider is being asked how it went.
    AUTHORIZED = auto()
    PAID = auto()
    PARTLY_REFUNDED = auto()
    REFUNDED = auto()
    FAILED = auto()
    EXPIRED = auto()
    CANCELED = auto()


OPEN = (Stage.CHOOSING, Stage.ADDING)
WAITING = (Stage.ADDING, Stage.PROCESSING, Stage.CHECKING)
UNPAID = (Stage.FAILED, Stage.EXPIRED, Stage.CANCELED)

_BY_STATUS: dict[str, Stage] = {
    Session.Status.PROCESSING: Stage.PROCESSING,
    Session.Status.AUTHORIZED: Stage.AUTHORIZED,
    Session.Status.COMPLETED: Stage.PAID,
    Session.Status.PARTIALLY_REFUNDED: Stage.PARTLY_REFUNDED,
    Session.Status.FULLY_REFUNDED: Stage.REFUNDED,
    Session.Status.ROLLING_BACK: Stage.FAILED,
    Session.Status.FAILED: Stage.FAILED,
    Session.Status.EXPIRED: Stage.EXPIRED,
    Session.Status.CANCELED: Stage.CANCELED,
}


def of(session: Session) -> Stage:
    if session.is_overdue(timezone.now()):
        return Stage.EXPIRED  # It can end no other way, though the sweeper has yet to come by.
    if session.is_collecting:
        return Stage.ADDING if session.is_adding_a_gift else Stage.CHOOSING
    if session.action_url:
        return Stage.CHECKING if _is_being_looked_up(session) else Stage.AT_PROVIDER
    return _BY_STATUS[session.status]


def _is_being_looked_up(session: Session) -> bool:
    keys = [calls.key(Action.AUTHORIZE_PSP, leg) for leg in session.live_legs if leg.action_url]
    return any(entry.hinted or entry.claimed_at for entry in rows.select(Entry, key=keys))
