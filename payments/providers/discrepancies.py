"""Keeps what a provider says and Paykeel cannot take in, until a person has dealt with it."""

import structlog

from outbox.db import rows
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal, invalid
from payments.providers.models import Discrepancy

log = structlog.get_logger(__name__)


def report(
    unit: Unit,
    *,
    merchant_id: str,
    provider_id: str,
    subject: str,
    about: str,
    reference: str = "",
    detail: str,
) -> Discrepancy:
    """The subject is locked. Each is kept once, however often it is seen, and even once closed."""
    unit.write()
    same = {"subject": subject, "about": about, "reference": reference, "detail": detail}
    if known := next(iter(rows.select(Discrepancy, lock=True, skip_locked=False, **same)), None):
        return known
    log.warning("discrepancy", object=subject, about=about, detail=detail)
    return unit.add(
        Discrepancy(merchant_id=merchant_id, provider_id=provider_id, created_at=unit.now, **same)
    )


def close(unit: Unit, discrepancy_id: str, *, reason: str) -> Discrepancy:
    if not reason.strip():
        raise invalid("reason", "Say what was done about it.")
    discrepancy = unit.lock_one(Discrepancy, discrepancy_id)
    if discrepancy.closed_at:
        raise Refusal(Code.INVALID_STATE, f"{discrepancy.closed_by} has closed it already.")
    discrepancy.closed_at, discrepancy.closed_by = unit.now, unit.actor
    discrepancy.note = reason.strip()
    return discrepancy
