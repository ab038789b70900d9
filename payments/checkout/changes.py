"""The unit of work around everything that a shopper does."""

from collections.abc import Iterator
from contextlib import contextmanager

from outbox.db import units
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal
from payments.checkout.notices import Notice, Setback
from payments.providers import restored
from payments.sessions import loading
from payments.sessions.models import Session


@contextmanager
def to(session: Session, *, refused: Notice = Notice.CHANGED) -> Iterator[tuple[Unit, Session]]:
    """Yields the session as it is under its lock, which a second click or tab has to wait for.

    A refusal is worded for merchants, so the shopper is told `refused` if the provider cannot take
    the tender, and otherwise that the payment has moved on.
    """
    try:
        with units.begin("shopper") as unit:
            yield unit, loading.lock_one(unit, session.id, merchant_id=session.merchant_id)
    except Refusal as refusal:
        if restored.stage(session.id) != restored.Stage.CLEARED:
            raise Setback(Notice.ON_HOLD) from None
        raise Setback(refused if refusal.code is Code.INVALID_REQUEST else Notice.CHANGED) from None
