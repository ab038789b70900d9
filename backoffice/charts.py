"""The dashboard's charts, as bars that the stylesheet draws."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from backoffice import filters, show, tallies
from payments.sessions.models import Session


@dataclass(frozen=True)
class Bar:
    day: date
    value: str
    percent: int
    url: str


@dataclass(frozen=True)
class Chart:
    title: str
    total: str
    top: str
    bars: list[Bar]


def build() -> tuple[list[Chart], bool]:
    """A chart of volume for each currency and one of success, and whether they are complete."""
    days = [timezone.localdate() - timedelta(days=n) for n in reversed(range(tallies.DAYS))]
    counted, complete = tallies.since(filters.midnight(days[0]))
    volumes: dict[str, Counter[date]] = defaultdict(Counter)
    paid, ended, zone = Counter[date](), Counter[date](), timezone.get_current_timezone()
    for tally in counted:
        day = tally.start.astimezone(zone).date()
        volumes[tally.currency][day] += int(tally.volume)
        paid[day] += tally.paid
        ended[day] += tally.paid + tally.unpaid
    charts = [
        _chart(f"Paid in {code}", days, v, v.total(), max(v.values()), partial(_money, code))
        for code, v in sorted(volumes.items())
        if v.total()
    ]
    if ended.total():
        rates = {day: paid[day] / ended[day] for day in +ended}
        overall = paid.total() / ended.total()
        charts.append(_chart("Success rate", days, rates, overall, 1, "{:.1%}".format))
    return charts, complete


def _chart(
    title: str,
    days: list[date],
    values: Mapping[date, float],
    total: float,
    top: float,
    written: Callable[[Any], str],
) -> Chart:
    bars = [
        Bar(
            day,
            written(values[day]) if day in values else "none",
            round(100 * values.get(day, 0) / top),
            show.list_url(Session, since=day, until=day),
        )
        for day in days
    ]
    return Chart(title, written(total), written(top), bars)


def _money(currency: str, amount: int) -> str:
    return show.money(amount, currency)
