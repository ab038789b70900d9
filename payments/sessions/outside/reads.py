"""Queues the read of a leg's movements. Whatever hints at a change does only this."""

from collections.abc import Sequence

from django.db.models import Q
from django.db.models.functions import Lower

from outbox import entries
from outbox.db.units import Unit
from payments.base import ids
from payments.base.text import storable
from payments.providers import drivers, movements
from payments.providers.contract import Change, Payment
from payments.providers.models import Provider
from payments.providers.work import Action
from payments.sessions import calls, loading
from payments.sessions.models import Leg, Session
from payments.sessions.models.legs import LegPayload

_HAS_HELD = (Leg.Status.HELD, Leg.Status.RELEASING, Leg.Status.RELEASED)
_UNANSWERED = (Leg.Status.PENDING, Leg.Status.REQUIRES_ACTION)


def queue(unit: Unit, session: Session, leg: Leg, *, reason: str = "reconcile") -> bool:
    """Says whether there is anything to read. The session is locked. Many hints make one read."""
    if not is_readable(leg):
        return False
    try:
        if not drivers.of(leg.provider).has_movements:
            return False
    except Exception:
        return False  # Its calls fail too, and say why. This must not stop the caller's work.
    entries.enqueue_again(
        unit,
        movements.ACTION,
        key=calls.key(movements.ACTION, leg),
        merchant_id=session.merchant_id,
        destination=movements.QUEUE_PREFIX + leg.provider_id,
        subject=session.id,
        reason=reason,
        payload=LegPayload(leg=leg.id, amount=None, currency=session.currency).as_json(),
    )
    return True


def is_readable(leg: Leg) -> bool:
    """Whether it has held or taken money outside Paykeel."""
    has_held = leg.status in _HAS_HELD or leg.hold_expires_at is not None
    return (leg.has_paid or has_held) and leg.provider_name != Provider.HOUSE


def on_changes(unit: Unit, provider: Provider, changes: Sequence[Change], from_feed: bool) -> None:
    named = {leg.id: leg.session_id for leg in legs_named(provider, changes)}
    for session in loading.lock(unit, id=list(named.values())):
        for leg in (leg for leg in session.legs if leg.id in named):
            if leg.status not in _UNANSWERED:
                queue(unit, session, leg, reason="feed" if from_feed else "notification")
            elif from_feed:  # A notification is most likely about the answer that we wait for.
                leg.read_after_answer = True


def legs_named(provider: Provider, changes: Sequence[Change]) -> list[Leg]:
    """Only this account's legs, whatever the changes say."""
    keys = {change.key for change in changes}
    references = {storable(change.reference, 255) for change in changes} - {""}
    leg_ids = {ids.clean(key.partition(":")[2]) for key in keys} - {None}
    if not (leg_ids or references):
        return []
    searched = Q(searched__in={r.lower() for r in references}, provider_reference__isnull=False)
    legs = Leg.objects.alias(searched=Lower("provider_reference")).filter(
        Q(id__in=leg_ids) | searched, provider_id=provider.id
    )
    return [leg for leg in legs if _key(leg) in keys or leg.provider_reference in references]


def payment_of(session: Session, leg: Leg) -> Payment:
    return Payment(key=_key(leg), reference=leg.provider_reference or "", currency=session.currency)


def _key(leg: Leg) -> str:
    return calls.key(Action.AUTHORIZE_PSP if leg.is_card else Action.DEBIT_GIFT, leg)
