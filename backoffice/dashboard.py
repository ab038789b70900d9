"""The first page: what needs a person, each figure linked to its list."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from backoffice import charts, layout, queue, show, wording
from backoffice.models import DeadLetter
from backoffice.roles import Right
from intents.models import Intent, Review, Status
from outbox.models import Cause, Entry, Heartbeat, Pause
from payments.sessions.models import Session

# Money is on its way back for a moment after every failed payment. It is the old that matters.
AGES = {
    "over_a_day": (timedelta(days=1), timedelta(days=36500)),
    "over_an_hour": (timedelta(hours=1), timedelta(days=1)),
    "under_an_hour": (-timedelta(days=1), timedelta(hours=1)),
}
_WORRYING_LAG = timedelta(seconds=30)
_WORRYING_SILENCE = timedelta(minutes=2)  # Cron can run a loop only once a minute.
_MOST_LINES = 8

Line = tuple[str, str, str]  # What it is, its figure, and its list.


@dataclass(frozen=True)
class Card:
    title: str
    figure: str
    url: str
    lines: list[Line]
    calm: str  # What to say when nothing is wrong.

    @property
    def shown(self) -> list[Line]:
        return self.lines[:_MOST_LINES]

    @property
    def hidden(self) -> int:
        return len(self.lines[_MOST_LINES:])


def page(request: HttpRequest) -> HttpResponse:
    layout.require(request, Right.VIEW)
    drawn, complete = charts.build()
    cards = [_owed(), _dead_letters(), _reviews(), *_outbox()]
    return layout.page(request, "dashboard", "Dashboard", cards=cards, charts=drawn, whole=complete)


def owed_for(age: str) -> Q:
    least, most = AGES[age]
    now = timezone.now()
    return Q(owed_since__lte=now - least, owed_since__gt=now - most)


def _owed() -> Card:
    sums = {age: Sum("amount_to_return", filter=owed_for(age)) for age in AGES}
    sessions = Session.objects.filter(owed_since__isnull=False)
    owing: Any = sessions.values("currency").annotate(**sums).order_by("currency")
    lines: list[Line] = []
    totals: dict[str, int] = defaultdict(int)
    for age in AGES:
        for row in (row for row in owing if row[age]):
            code = row["currency"]
            totals[code] += row[age]
            url = show.list_url(Session, owed=age, currency=code)
            lines.append((show.words(age).capitalize(), show.money(row[age], code), url))
    figure = " · ".join(show.money(n, code) for code, n in sorted(totals.items())) or "0"
    url = show.list_url(Session, owed="yes")
    return Card("Owed to shoppers", figure, url, lines, "Nobody is waiting for money.")


def _dead_letters() -> Card:
    counts, url = queue.causes(), show.list_url(DeadLetter)
    lines = [
        (Cause(cause).label, f"{counts[cause]:,}", f"{url}#{cause}")
        for cause in wording.EXPLANATIONS
        if cause in counts
    ]
    return Card("Dead letters", f"{sum(counts.values()):,}", url, lines, "No work is stuck.")


def _reviews() -> Card:
    held = Intent.objects.filter(status=Status.MANUAL_REVIEW)
    counts = dict(held.values_list("review_reason").annotate(Count("id")))
    url = show.list_url(Intent, status=Status.MANUAL_REVIEW)
    names = {Review.LIMIT: "Over a limit", Review.OUTCOME_UNKNOWN: "Outcome unknown"}
    lines = [
        (name, f"{counts[reason]:,}", f"{url}&review_reason={reason}")
        for reason, name in names.items()
        if reason in counts
    ]
    return Card("Intents in review", f"{sum(counts.values()):,}", url, lines, "None is waiting.")


def _outbox() -> list[Card]:
    backlogs, paused = queue.backlogs(), set(Pause.objects.values_list("destination", flat=True))
    ailing = {name: f"{b.failing:,} retrying" for name, b in backlogs.items() if b.failing}
    ailing |= dict.fromkeys(paused, "paused")
    names, url = wording.Destinations([*backlogs, *paused]), show.list_url(Entry)

    def line(destination: str, figure: str) -> Line:
        if destination == Pause.EVERYTHING:
            return "Everything", figure, url
        name = wording.sentence(names.name(destination))
        return name, figure, show.list_url(Entry, destination=destination)

    now = timezone.now()
    lags = {n: now - b.due_since for n, b in backlogs.items() if b.due_since and n not in paused}
    late = sorted((n for n in lags if lags[n] > _WORRYING_LAG), key=lambda n: -lags[n])
    beats = Heartbeat.objects.filter(beat_at__lt=now - _WORRYING_SILENCE)
    silent = [(f"{beat.loop} last ran", f"{show.age(beat.beat_at)} ago", url) for beat in beats]
    return [
        Card(
            "Failing or paused",
            f"{len(ailing):,}",
            show.list_url(Entry, show="retrying"),
            [line(name, ailing[name]) for name in sorted(ailing)],
            "Providers and endpoints are answering.",
        ),
        Card(
            "Outbox lag",
            show.span(max(lags.values(), default=timedelta(0))),
            url,
            [*silent, *(line(name, show.span(lags[name])) for name in late)],
            "The worker is keeping up.",
        ),
    ]
