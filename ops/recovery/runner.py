"""Pauses everything, puts the unfinished payments in doubt, and catches each one up."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta

from intents.models import Intent, Review
from ops.lookups import Asker
from ops.recovery import payouts, sessions
from ops.recovery.inquiry import Inquiry
from outbox import entries
from outbox.db import rows, units
from outbox.models import UNFINISHED, Doubt, Entry, Pause
from payments.events.models import Transition
from payments.providers.work import Action
from payments.sessions.models import Session
from payments.sessions.models.sessions import OPEN

ACTOR = "recovery"


def pause() -> datetime:
    """Returns the time of the backup's last change."""
    with units.begin(ACTOR) as unit:
        entries.pause(unit, Pause.EVERYTHING, reason="A backup was restored.")
        latest = Transition.objects.exclude(actor=ACTOR).order_by("id").last()
        since = latest.created_at if latest else unit.now
        doubts = [Doubt(subject=subject, since=since) for subject in _unfinished()]
        Doubt.objects.bulk_create(doubts, batch_size=1000, ignore_conflicts=True)
    return since


def catch_up(
    asker: Asker, *, hold: timedelta, debited: Mapping[str, int], progress: Callable[[str], object]
) -> Iterator[str]:
    """Yields a sentence for each thing that a person has to look into."""
    doubts = rows.select(Doubt, subject=list(_unfinished()))
    for number, doubt in enumerate(doubts, 1):
        inquiry = Inquiry(doubt, asker, ACTOR)
        if Session.objects.filter(id=doubt.subject).exists():
            sessions.catch_up(inquiry, hold=hold, debited=debited)
        else:
            payouts.catch_up(inquiry)
        yield from (f"{doubt.subject}: {concern}" for concern in inquiry.concerns)
        progress(f"{number} of {len(doubts)} payments looked up")


def resume() -> bool:
    with units.begin(ACTOR) as unit:
        return entries.resume(unit, Pause.EVERYTHING)


def _unfinished() -> set[str]:
    calls = Entry.objects.filter(state__in=UNFINISHED, action__in=list(Action))
    return {
        *calls.values_list("subject", flat=True),
        *Session.objects.filter(status__in=OPEN).values_list("id", flat=True),
        *Intent.objects.filter(review_reason=Review.LIMIT).values_list("id", flat=True),
    }
