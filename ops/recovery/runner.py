"""Pauses everything, puts the unfinished payments in doubt, and catches each one up."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from ops import discovery
from outbox import entries
from outbox.db import rows, units
from outbox.models import Pause, RestoredSubject
from payments.events.models import Transition
from payments.providers import lookups
from payments.providers.recovery import ACTOR, Inquiry


def pause() -> datetime:
    """Returns the time of the backup's last change."""
    with units.begin(ACTOR) as unit:
        entries.pause(unit, Pause.EVERYTHING, reason="A backup was restored.")
        latest = Transition.objects.exclude(actor=ACTOR).order_by("id").last()
        since = latest.created_at if latest else unit.now
        doubts = [RestoredSubject(subject=subject, since=since) for subject in _unfinished()]
        RestoredSubject.objects.bulk_create(doubts, batch_size=1000, ignore_conflicts=True)
    return since


def catch_up(
    client: lookups.Client,
    *,
    hold: timedelta,
    debited: Mapping[str, int],
    progress: Callable[[str], object],
) -> Iterator[str]:
    """Yields a sentence for each thing that a person has to look into."""
    doubts = rows.select(RestoredSubject, subject=list(_unfinished()))
    for number, doubt in enumerate(doubts, 1):
        inquiry = Inquiry(doubt, client, hold=hold, debited=debited)
        for catch_up_one in _rules("catch_up"):
            catch_up_one(inquiry)
        yield from (f"{doubt.subject}: {concern}" for concern in inquiry.concerns)
        progress(f"{number} of {len(doubts)} payments looked up")


def resume() -> bool:
    with units.begin(ACTOR) as unit:
        return entries.resume(unit, Pause.EVERYTHING)


def _unfinished() -> set[str]:
    return {subject for app in _rules("unfinished") for subject in app()}


def _rules(name: str) -> list[Callable[..., Any]]:
    return [getattr(app, name) for app in discovery.modules("recovery") if hasattr(app, name)]
