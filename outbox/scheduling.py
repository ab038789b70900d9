"""Decides what becomes of an entry after a try: its end, or when it is due again."""

import random
from datetime import datetime, timedelta

from django.conf import settings

from outbox.handlers import Result, Verdict
from outbox.models import Cause, Entry, State

# Banks take back refunds and payouts for about a month.
WATCH = (timedelta(days=1), timedelta(days=7), timedelta(days=35))
_MAX_POLL = timedelta(hours=6)
_MAX_RETRY_AFTER = 86400
# Between tries at work that a person waits for.
_MAX_AWAITED_GAP = timedelta(seconds=8)
# A failure on our side is mostly a briefly locked wallet, so for this long it is retried at once.
_IMMEDIATE_RETRIES = timedelta(seconds=2)
# Anyone can cause a hint by reloading a page. After this many tries, hints are followed only this
# often, and all that came in between make one look-up.
_UNSPACED_TRIES = 5
_HINT_SPACING = timedelta(seconds=3)


def conclude(
    entry: Entry,
    result: Result,
    now: datetime,
    *,
    hinted: bool = False,
    awaited: bool = False,
    took: timedelta = timedelta(0),
) -> bool:
    """Updates the entry, and says whether the result is news for its handler.

    `hinted` says that a hint caused this try, and `awaited` that a person waits for the work.
    `took` is how long the call lasted.
    """
    if result.verdict is Verdict.POSTPONE:
        entry.hinted |= hinted
        entry.due_at = now + _retry_after(result)
        return False
    failed = result.verdict is Verdict.RETRY
    entry.failing_since = (entry.failing_since or now - took) if failed else None
    spacing = _HINT_SPACING if hinted and entry.claims > _UNSPACED_TRIES else timedelta(0)
    pause = max(spacing, _retry_after(result))
    entry.not_before = now + pause if pause else None
    if entry.state == State.DONE and not _reverses(entry, result):
        _keep_watching(entry, result, now)
        news = False
    elif entry.state == State.DEAD and _changes_nothing(entry, result):
        entry.due_at = None
        news = False
    else:
        _follow(entry, result, now, hinted=hinted, awaited=awaited)
        if awaited and entry.due_at and failed:
            # The gap runs from the start of the call, so one that timed out is followed at once.
            entry.due_at = max(entry.due_at - took, now + _retry_after(result))
        news = True
    # A hint that came during the try may speak of something newer than the try saw.
    if entry.hinted and (entry.due_at or entry.state == State.DEAD):
        entry.bring_forward(now)
    return news


def _follow(entry: Entry, result: Result, now: datetime, *, hinted: bool, awaited: bool) -> None:
    entry.reference = result.reference or entry.reference
    if result.answer is not None or result.verdict is Verdict.DONE:
        entry.outcome = result.outcome
    match result.verdict:
        case Verdict.DONE:
            entry.end(State.DONE, now)
            entry.failures = 0
            entry.due_at = now + WATCH[0] if result.watch else None
        case Verdict.WAIT:
            _poll_later(entry, now, longest=_MAX_AWAITED_GAP if awaited else _MAX_POLL)
        case Verdict.RETRY:
            _retry(entry, result, now, hinted=hinted, awaited=awaited)
        case Verdict.DEAD:
            entry.end(State.DEAD, now, cause=result.cause)


def _poll_later(entry: Entry, now: datetime, *, longest: timedelta) -> None:
    age = now - (entry.replayed_at or entry.first_sent_at or entry.created_at)
    if age.total_seconds() > settings.OUTBOX_PENDING_SECONDS:
        entry.end(State.DEAD, now, cause=Cause.OVERDUE)
        return
    entry.reopen()
    shortest = timedelta(seconds=settings.PROVIDER_POLL_SECONDS)
    entry.due_at = now + max(shortest, min(age / 2, longest))


def _retry(entry: Entry, result: Result, now: datetime, *, hinted: bool, awaited: bool) -> None:
    # The first failure always counts, since that is how the entry shows as retrying.
    if not entry.failures or (result.uses_retry and not hinted and not awaited):
        entry.failures += 1
    failing_for = now - (entry.failing_since or now)
    if not result.uses_retry and failing_for.total_seconds() < settings.OUTBOX_PENDING_SECONDS:
        gap = failing_for / 4 if failing_for > _IMMEDIATE_RETRIES else timedelta(0)
        entry.due_at = _after(min(gap, _MAX_AWAITED_GAP), result, now)
    elif result.uses_retry and awaited and settings.OUTBOX_RETRY_SCHEDULE:
        gap = max(failing_for, timedelta(seconds=settings.OUTBOX_RETRY_SCHEDULE[0]))
        entry.due_at = _after(min(gap, _MAX_AWAITED_GAP), result, now)
    elif result.uses_retry and (due_at := _next_retry(entry, result, now)):
        entry.due_at = due_at
    else:
        entry.end(State.DEAD, now, cause=Cause.EXHAUSTED)


def _next_retry(entry: Entry, result: Result, now: datetime) -> datetime | None:
    schedule = settings.OUTBOX_RETRY_SCHEDULE
    if entry.failures > len(schedule):
        return None
    return _after(timedelta(seconds=schedule[entry.failures - 1]), result, now)


def _after(gap: timedelta, result: Result, now: datetime) -> datetime:
    # The jitter spreads out the entries that one outage failed together.
    return now + max(gap * random.uniform(0.8, 1), _retry_after(result))


def _retry_after(result: Result) -> timedelta:
    return timedelta(seconds=min(result.retry_after or 0, _MAX_RETRY_AFTER))


def _changes_nothing(dead: Entry, result: Result) -> bool:
    refused_again = result.verdict is Verdict.DEAD and dead.cause == result.cause == Cause.REFUSED
    return refused_again or result.verdict is Verdict.RETRY


def _reverses(entry: Entry, result: Result) -> bool:
    """Whether finished work has changed its outcome, as when a bank returns a refund."""
    return result.verdict in (Verdict.DONE, Verdict.DEAD) and result.outcome != entry.outcome


def _keep_watching(entry: Entry, result: Result, now: datetime) -> None:
    """Schedules the next look-up of a success that can still fail."""
    entry.failures = 0 if result.verdict is Verdict.DONE else entry.failures + 1
    look_ups = [(entry.ended_at or now) + age for age in WATCH]
    if entry.failures and (retry := _next_retry(entry, result, now)):
        look_ups.append(retry)
    elif entry.failures and now < look_ups[-1] + WATCH[-1]:
        # An outage longer than the retries must not hide that the money came back.
        look_ups.append(now + WATCH[0])
    entry.due_at = min((at for at in look_ups if at > now), default=None)
