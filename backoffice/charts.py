"""The dashboard's charts, as bars that the stylesheet draws."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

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
    url: str
    top: str
    bars: list[Bar]


def build() -> tuple[list[Chart], bool]:
    """A chart of volume for each currency and one of success, and whether they are complete."""
    days = [timezone.localdate() - timedelta(days=n) for n in reversed(range(tallies.DAYS))]
    counted, complete = tallies.since(filters.midnight(days[0]))
    volumes: dict[str, Counter[date]] = defaultdict(Counter)
    paid, ended = Counter[date](), Counter[date]()
    for tally in counted:
        day = timezone.localdate(tally.start)
        volumes[tally.currency][day] += int(tally.volume)
        paid[day] += tally.paid
        ended[day] += tally.paid + tally.unpaid
    charts = [_volume(code, days, v) for code, v in sorted(volumes.items()) if v.total()]
    return [*charts, _success(days, paid, ended)] if ended.total() else charts, complete


def _volume(currency: str, days: list[date], volume: Counter[date]) -> Chart:
    top, paid = max(volume.values()), {"outcome": "paid", "currency": currency}
    bars = [
        Bar(
            day,
            show.money(volume[day], currency),
            round(100 * volume[day] / top),
            _url([day], paid),
        )
        for day in days
    ]
    total = show.money(volume.total(), currency)
    return Chart(f"Paid in {currency}", total, _url(days, paid), show.money(top, currency), bars)


def _success(days: list[date], paid: Counter[date], ended: Counter[date]) -> Chart:
    bars, which = [], {"outcome": "ended"}
    for day in days:
        rate = paid[day] / (ended[day] or 1)
        value = f"{rate:.1%}, {paid[day]:,} of {ended[day]:,}" if ended[day] else "none"
        bars.append(Bar(day, value, round(100 * rate), _url([day], which)))
    overall = f"{paid.total() / ended.total():.1%}"
    return Chart("Success rate", overall, _url(days, which), "100%", bars)


def _url(days: list[date], which: dict[str, str]) -> str:
    return show.list_url(Session, since=days[0], until=days[-1], **which)
