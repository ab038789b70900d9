"""Decides what becomes of an entry after a try: its end, or when it is due again."""

import random
from datetime import datetime, timedelta

from django.conf import settings

from outbox.handlers import Result, Verdict
from outbox.models import Cause, Entry, State

# Banks take back refunds and payouts for about a month.
WATCH = (timedelta(days=1), timedelta(days=7), timedelta(days=35))
_LONGEST_POLL = timedelta(hours=6)
_LONGEST_RETRY_AFTER = 86400


def conclude(entry: Entry, result: Result, now: datetime, *, hinted: bool = False) -> bool:
    """Updates the entry, and says whether the result is news for its handler."""
    if entry.state == State.DONE and not _takes_back(entry, result):
        _keep_watching(entry, result, now)
        news = False
    elif entry.state == State.DEAD and _changes_nothing(entry, result):
        entry.due_at = None
        news = False
    else:
        _follow(entry, result, now, hinted)
        news = True
    # A hint that came during the try may speak of something newer than the try saw.
    if entry.hinted and (entry.due_at or entry.state == State.DEAD):
        entry.due_at = now
    return news


def _follow(entry: Entry, result: Result, now: datetime, hinted: bool) -> None:
    entry.reference = result.reference or entry.reference
    if result.answer is not None or result.verdict is Verdict.DONE:
        entry.outcome = result.outcome
    match result.verdict:
        case Verdict.DONE:
            entry.end(State.DONE, now)
            entry.failures = 0
            entry.due_at = now + WATCH[0] if result.watch else None
        case Verdict.WAIT:
            _wait(entry, now)
        case Verdict.RETRY:
            # Anyone can cause a hint by reloading a page, so those tries use up no retries.
            entry.failures += not (entry.failures and (hinted or not result.uses_retry))
            entry.due_at = _next_retry(entry, result, now)
            if entry.due_at is None:
                entry.end(State.DEAD, now, cause=Cause.EXHAUSTED)
        case Verdict.DEAD:
            entry.end(State.DEAD, now, cause=result.cause)


def _wait(entry: Entry, now: datetime) -> None:
    age = now - (entry.replayed_at or entry.first_sent_at or entry.created_at)
    if age.total_seconds() > settings.OUTBOX_PENDING_SECONDS:
        entry.end(State.DEAD, now, cause=Cause.OVERDUE)
        return
    entry.reopen()
    shortest = timedelta(seconds=settings.PROVIDER_POLL_SECONDS)
    entry.due_at = now + max(shortest, min(age / 2, _LONGEST_POLL))


def _next_retry(entry: Entry, result: Result, now: datetime) -> datetime | None:
    schedule = settings.OUTBOX_RETRY_SCHEDULE
    if entry.failures > len(schedule) or not schedule:
        return None
    # The jitter spreads out the entries that one outage failed together.
    seconds = schedule[max(0, entry.failures - 1)] * random.uniform(0.8, 1)
    asked = min(result.retry_after or 0, _LONGEST_RETRY_AFTER)
    return now + timedelta(seconds=max(seconds, asked))


def _changes_nothing(dead: Entry, result: Result) -> bool:
    refused_again = result.verdict is Verdict.DEAD and dead.cause == result.cause == Cause.REFUSED
    return refused_again or result.verdict is Verdict.RETRY


def _takes_back(entry: Entry, result: Result) -> bool:
    return result.verdict in (Verdict.DONE, Verdict.DEAD) and result.outcome != entry.outcome


def _keep_watching(entry: Entry, result: Result, now: datetime) -> None:
    entry.failures = 0 if result.verdict is Verdict.DONE else entry.failures + 1
    looks = [(entry.ended_at or now) + age for age in WATCH]
    if entry.failures and (retry := _next_retry(entry, result, now)):
        looks.append(retry)
    elif entry.failures and now < looks[-1] + WATCH[-1]:
        # An outage longer than the retries must not hide that the money came back.
        looks.append(now + WATCH[0])
    entry.due_at = min((look for look in looks if look > now), default=None)
