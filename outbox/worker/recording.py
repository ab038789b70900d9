"""The third step of a try: write the answers that are ready, all in one transaction.

An answer, the changes it causes and the work that follows commit together. A worker that has lost
its claim changes nothing.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import structlog
from django.db import connection

from outbox import handlers, scheduling
from outbox.db import rows, units
from outbox.db.units import Unit
from outbox.handlers import Result, Verdict
from outbox.models import Entry, State, Try
from outbox.worker.calling import Report
from outbox.worker.claiming import Claim

log = structlog.get_logger(__name__)


def record(reports: list[Report]) -> None:
    """Raises only if the database is lost. Recording a report a second time changes nothing."""
    alone = [r for r in reports if handlers.of(r.claim.entry).alone]
    together = [r for r in reports if not handlers.of(r.claim.entry).alone]
    # One bad answer must not hold back the rest. Savepoints would not do: they undo neither the
    # objects in memory nor deferred constraints, so each answer starts again from fresh rows.
    if len(together) == 1 or (together and _attempt(together)):
        alone += together
    for report in alone:
        if error := _attempt([report]):
            detail = f"The answer ({report.result.outcome}) could not be recorded: {error}."
            failed = replace(
                report.result, verdict=Verdict.RETRY, outcome="error", detail=detail, answer=None
            )
            # The subject hears of it if it can, since this may have been the last retry.
            if _attempt([replace(report, result=failed)]):
                _attempt([replace(report, result=failed)], with_subjects=False)


def lock_subjects(unit: Unit, entries: list[Entry]) -> dict[str, Any]:
    """Returns each entry's subject, by the entry's key."""
    subjects: dict[str, Any] = {}
    for handler, group in handlers.grouped(entries).items():
        locked = handler.lock(unit, group)
        subjects.update({entry.key: locked.get(entry.subject) for entry in group})
    return subjects


def apply(
    unit: Unit, subjects: Mapping[str, Any], entry: Entry, result: Result, *, hinted: bool = False
) -> None:
    """Lets a result take effect, whether a worker or a person brought it."""
    was_dead = entry.state == State.DEAD
    handler, subject = handlers.of(entry), subjects.get(entry.key)
    if not scheduling.conclude(entry, result, unit.now, hinted=hinted):
        return
    if subject is not None:
        handler.record(unit, subject, entry, result)
    if entry.state == State.DEAD and not was_dead:
        log.warning("dead letter", entry=entry.key, object=entry.subject, cause=str(entry.cause))
        if subject is not None:
            handler.on_dead_letter(unit, subject, entry)


def holds(claim: Claim, entry: Entry) -> bool:
    """Whether the claim is still the entry's latest, and has not been recorded or voided."""
    return entry.claims == claim.entry.claims and entry.claimed_at is not None


def _attempt(reports: list[Report], *, with_subjects: bool = True) -> str | None:
    """Returns the name of the error, if the transaction failed."""
    claimed = [report.claim.entry for report in reports]
    try:
        with units.begin("worker", wake_workers=False) as unit:
            subjects = lock_subjects(unit, claimed) if with_subjects else {}
            entries = {e.key: e for e in unit.lock(Entry, key=[e.key for e in claimed])}
            for report in reports:
                entry = entries.get(report.claim.entry.key)
                if entry and holds(report.claim, entry):
                    _log_try(unit, entry, report)
                    apply(unit, subjects, entry, report.result, hinted=report.claim.hinted)
    except Exception as error:
        if not connection.is_usable():
            raise
        log.exception("recording failed", entries=[entry.key for entry in claimed])
        return type(error).__name__
    return None


def _log_try(unit: Unit, entry: Entry, report: Report) -> None:
    result, started_at = report.result, report.claim.entry.claimed_at or unit.now
    entry.claimed_at = None
    if result.sent:
        entry.note_sent(started_at)
    if result.verdict is Verdict.RETRY:
        log.info("try failed", entry=entry.key, object=entry.subject, detail=result.detail)
    unit.add(
        rows.new(
            Try,
            entry_id=entry.key,
            merchant_id=entry.merchant_id,
            started_at=started_at,
            seconds=round(report.seconds, 4),
            sent=result.sent,
            outcome=result.outcome,
            detail=result.detail,
        )
    )
