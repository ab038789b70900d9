"""The third step of a try: write the answers that are ready, all in one transaction.

An answer, the changes it causes and the work that follows commit together. A worker that has lost
its claim changes nothing. An answer whose rows are locked is handed back, to be recorded later.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import structlog
from django.db import connection

from outbox import handlers, scheduling
from outbox.db import outages, units
from outbox.db.units import Unit
from outbox.handlers import Result, Verdict
from outbox.models import Entry, State, Try
from outbox.worker.calling import Report
from outbox.worker.claiming import Claim

log = structlog.get_logger(__name__)

# Long enough for a request or another worker's batch to commit, and too short for anyone to notice.
_LOCK_TIMEOUT = timedelta(milliseconds=25)
# For rows that have just been seen to stay locked.
BRIEF_LOCK_TIMEOUT = timedelta(milliseconds=2)


def record(reports: list[Report], *, lock_timeout: timedelta = _LOCK_TIMEOUT) -> list[Report]:
    """Returns the reports that met a lock. Raises only if the database is lost.

    Recording a report a second time changes nothing.
    """
    together = [r for r in reports if not handlers.of(r.claim.entry).alone]
    alone = [[r] for r in reports if handlers.of(r.claim.entry).alone]
    locked: list[Report] = []
    for batch in filter(None, [together, *alone]):
        locked += _record_batch(batch, BRIEF_LOCK_TIMEOUT if locked else lock_timeout)
    return locked


def _record_batch(reports: list[Report], lock_timeout: timedelta) -> list[Report]:
    error = _attempt(reports, lock_timeout)
    if error and len(reports) > 1:
        # One bad answer must not hold back the rest. Savepoints would not do: they undo neither the
        # objects in memory nor deferred constraints, so each half starts again from fresh rows.
        halves = reports[: len(reports) // 2], reports[len(reports) // 2 :]
        return [report for half in halves for report in _record_batch(half, BRIEF_LOCK_TIMEOUT)]
    if error and not outages.is_lock_timeout(error):
        error = _record_failure(reports[0], error)
    return reports if error and outages.is_lock_timeout(error) else []


def _record_failure(report: Report, error: Exception) -> Exception | None:
    """Counts an answer that cannot be recorded as a failed try."""
    detail = f"The answer ({report.result.outcome}) could not be recorded: {type(error).__name__}."
    result = Result(Verdict.RETRY, "error", detail, report.result.sent, report.result.reference)
    failed = [replace(report, result=result)]
    # First with the subject locked, since a last retry makes a dead letter that it must record.
    again = _attempt(failed, _LOCK_TIMEOUT)
    if again and not outages.is_lock_timeout(again):
        return _attempt(failed, _LOCK_TIMEOUT, with_subjects=False)
    return again


def lock_subjects(unit: Unit, entries: list[Entry]) -> dict[str, Any]:
    """Returns each entry's subject, by the entry's key."""
    subjects: dict[str, Any] = {}
    for handler, group in handlers.grouped(entries).items():
        locked = handler.lock(unit, group)
        subjects.update({entry.key: locked.get(entry.subject) for entry in group})
    return subjects


def apply(
    unit: Unit,
    subjects: Mapping[str, Any],
    entry: Entry,
    result: Result,
    *,
    hinted: bool = False,
    took: timedelta = timedelta(0),
) -> None:
    """Lets a result take effect, whether a worker or a person brought it."""
    was_dead = entry.state == State.DEAD
    handler, subject = handlers.of(entry), subjects.get(entry.key)
    deadline = None
    if subject is not None and result.verdict in (Verdict.RETRY, Verdict.WAIT):
        deadline = handler.awaited_until(subject, entry, result)
    awaited = deadline is not None and unit.now < deadline
    if not scheduling.conclude(entry, result, unit.now, hinted=hinted, awaited=awaited, took=took):
        if subject is not None and entry.state == State.DONE and result.verdict != Verdict.POSTPONE:
            handler.on_look_up(unit, subject, entry, result)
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


def _attempt(
    reports: list[Report], lock_timeout: timedelta, *, with_subjects: bool = True
) -> Exception | None:
    """Returns the error, if the transaction failed."""
    claimed = [report.claim.entry for report in reports]
    try:
        with units.begin("worker", wake_workers=False) as unit:
            unit.set_lock_timeout(lock_timeout)
            unit.by_index()
            subjects = lock_subjects(unit, claimed) if with_subjects else {}
            entries = {e.key: e for e in unit.lock(Entry, key=[e.key for e in claimed])}
            for report in reports:
                entry = entries.get(report.claim.entry.key)
                if entry and holds(report.claim, entry):
                    _log_try(unit, entry, report)
                    hinted, took = report.claim.hinted, timedelta(seconds=report.seconds)
                    apply(unit, subjects, entry, report.result, hinted=hinted, took=took)
    except Exception as error:
        if not connection.is_usable():
            raise
        if not outages.is_lock_timeout(error):
            log.exception("recording failed", entries=[entry.key for entry in claimed])
        return error
    return None


def _log_try(unit: Unit, entry: Entry, report: Report) -> None:
    result, started_at = report.result, report.claim.entry.claimed_at or unit.now
    entry.claimed_at = None
    if result.verdict is Verdict.POSTPONE:
        return
    if result.sent:
        entry.note_sent(started_at)
    if result.verdict is Verdict.RETRY:
        log.info("try failed", entry=entry.key, object=entry.subject, detail=result.detail)
    unit.create(
        Try,
        entry_id=entry.key,
        merchant_id=entry.merchant_id,
        started_at=started_at,
        seconds=round(report.seconds, 4),
        sent=result.sent,
        outcome=result.outcome,
        detail=result.detail,
    )
