"""The hold on a payment that was unfinished when the database went back in time.

It may have been paid in the lost time. So until its look-ups, or else a person, have cleared it,
it does not expire and gives nothing back.
"""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet

from outbox.db import rows
from outbox.db.units import Unit
from outbox.models import RestoredSubject
from payments.base.errors import Code, Refusal
from payments.providers.recovery import ACTOR

Stage = RestoredSubject.Stage


def on_hold() -> QuerySet[RestoredSubject]:
    return RestoredSubject.objects.exclude(stage=Stage.CLEARED)


def stage(subject: str) -> str:
    payment = rows.first(RestoredSubject, subject=subject)
    return payment.stage if payment else Stage.CLEARED


def needs_a_person(subject: str) -> bool:
    """Also while it is looked up again, after another failover."""
    payment = rows.first(RestoredSubject, subject=subject)
    return bool(payment and payment.findings)


def require_cleared(unit: Unit, subject: str, *, even_in_review: bool = True) -> None:
    """Refuses a request that would be wrong if the payment went further in the lost time."""
    if unit.actor == ACTOR:
        return
    match stage(subject):
        case Stage.CHECKING:
            detail = "It is being checked with its providers after a database failover. Try again."
            raise Refusal(Code.UNAVAILABLE, detail)
        case Stage.REVIEW if even_in_review:
            detail = (
                "It may have been paid just before a database failover, so it is on hold until "
                "Paykeel's staff clear it."
            )
            raise Refusal(Code.INVALID_STATE, detail)


def conclude(
    unit: Unit, looked_up: RestoredSubject, *, findings: list[str], errors: list[str]
) -> None:
    """Records the end of a look-up. `looked_up` is the row as it was when that began."""
    payment = unit.lock_one(RestoredSubject, looked_up.subject)
    if payment.stage != Stage.CHECKING:
        return
    payment.findings = "\n".join(dict.fromkeys([*looked_up.findings.splitlines(), *findings]))
    payment.error = "\n".join(errors)
    if payment.due_at != looked_up.due_at:
        return  # Another look-up has taken over, or the database has gone back once more.
    if errors:
        payment.due_at = unit.now + timedelta(seconds=settings.PROVIDER_POLL_SECONDS)
    else:
        payment.stage, payment.due_at = Stage.REVIEW if payment.findings else Stage.CLEARED, None


def clear(payments: QuerySet[RestoredSubject]) -> int:
    """Lifts the hold on a person's word. Each call is still looked up before it is sent."""
    return payments.update(stage=Stage.CLEARED, due_at=None, findings="", error="")
