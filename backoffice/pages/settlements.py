"""What providers have paid: settlements, their lines, and the queue of differences."""

from datetime import date, timedelta
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import capfirst

from backoffice import filters, layout, settlements, show
from backoffice.records import PAGE_SIZE, Records, merchant, staff_actions
from payments.base.money import to_major
from payments.cashbook.models import UNSETTLED, BookedMovement
from payments.providers.models import Provider
from payments.providers.settled import LineType
from payments.sessions.models import Session
from payments.settlements import differences
from payments.settlements.models import OPEN, Difference, Problem, Settlement, SettlementLine

_FEW = 100
_SUGGESTED = 10
_SUGGESTED_WITHIN = timedelta(days=60)


def _provider(it: Any) -> str:
    return show.link(Provider, it.provider_id, it.provider.name)


def _amounts() -> layout.Columns[Any]:
    return {
        "Gross": lambda it: show.amount(it.gross, it.currency),
        "Fee": lambda it: show.amount(it.fee, it.currency),
        "Net": lambda it: show.amount(it.net, it.currency),
    }


def _exported_amounts() -> layout.Columns[Any]:
    return {
        "currency": lambda it: it.currency,
        "gross": lambda it: to_major(it.gross, it.currency),
        "fee": lambda it: to_major(it.fee, it.currency),
        "net": lambda it: to_major(it.net, it.currency),
    }


def _movement(it: BookedMovement | None) -> str:
    return show.link(Session, it.session_id, capfirst(settlements.movement(it))) if it else ""


def _match(line: SettlementLine) -> str:
    if line.problem:
        found = line.difference
        link = show.link(Difference, found.id, Problem(line.problem).label)
        return show.noted(link, f"Explained: {found.note}" if found.closed_at else "")
    return _movement(line.movement)


class SettlementFilters(filters.ByDay):
    status = filters.Choice(Settlement.Status.values)


class Settlements(Records):
    shows, title, icon = Settlement, "Settlements", "account_balance"
    filters = SettlementFilters
    columns = {
        "Settlement": lambda s: show.link(Settlement, s.id, s.provider_reference),
        "Status": lambda s: show.badge(s.status),
        "Provider": _provider,
        "Paid on": lambda s: settlements.day(s.paid_on),
        **_amounts(),
        "Merchant": merchant,
        "Recorded": lambda s: show.time(s.created_at),
    }
    exported = {
        "id": lambda s: s.id,
        "created_at": lambda s: s.created_at,
        "merchant": lambda s: s.merchant_name,
        "provider": lambda s: s.provider.name,
        "provider_reference": lambda s: s.provider_reference,
        "paid_on": lambda s: s.paid_on.isoformat(),
        "status": lambda s: s.status,
        **_exported_amounts(),
    }

    def rows(self) -> QuerySet[Settlement]:
        return Settlement.objects.select_related("provider")

    def heading(self, obj: Settlement) -> str:
        return f"Settlement {obj.provider_reference}"

    def details(self, request: HttpRequest, obj: Settlement) -> dict[str, Any]:
        waiting = _differences().filter(OPEN, settlement_id=obj.id).order_by("id")[:PAGE_SIZE]
        lines = _lines().filter(settlement_id=obj.id).order_by("created_at", "id")[:PAGE_SIZE]
        queue, all_lines = (
            show.list_url(it, settlement=obj.id) for it in (Difference, SettlementLine)
        )
        return {
            "tables": [
                layout.table("Open differences", _DIFFERENCE, waiting, more_url=queue),
                layout.table("Lines", _LINE, lines, more_url=all_lines),
            ]
        }


def _lines() -> QuerySet[SettlementLine]:
    return SettlementLine.objects.prefetch_related(
        "settlement", "provider", "movement", "difference"
    )


_LINE: layout.Columns[SettlementLine] = {
    "Line": lambda it: show.link(SettlementLine, it.id, it.reference),
    "Type": lambda it: LineType(it.type).label.capitalize(),
    **_amounts(),
    "Converted from": lambda it: show.amount(it.original_amount, it.original_currency or ""),
    "Movement": _match,
}


class LineFilters(filters.ByMerchant):
    """Days are the merchant's, when each line was recorded: those that its fee counts on."""

    type = filters.Choice(LineType.values)
    since = filters.Day(required=False, label="From")
    until = filters.Day(required=False, label="To")
    settlement, provider, currency = filters.Hidden(), filters.Hidden(), filters.Hidden()

    def by_provider(self, rows: QuerySet[Any], name: str) -> QuerySet[Any]:
        return rows.filter(provider__name=name)

    def by_currency(self, rows: QuerySet[Any], code: str) -> QuerySet[Any]:
        """Lines have no index by currency, so a rare one is found through its settlements."""
        ids = list(Settlement.objects.filter(currency=code).values_list("id", flat=True)[:_FEW])
        return rows.filter(settlement__in=ids) if len(ids) < _FEW else rows.filter(currency=code)

    def by_since(self, rows: QuerySet[Any], day: date) -> QuerySet[Any]:
        return rows.filter(day__gte=day)

    def by_until(self, rows: QuerySet[Any], day: date) -> QuerySet[Any]:
        return rows.filter(day__lte=day)


class Lines(Records):
    shows, title, icon = SettlementLine, "Settlement lines", "list_alt"
    newest_by, filters = "day", LineFilters
    columns = {
        **_LINE,
        "Settlement": lambda it: show.link(
            Settlement, it.settlement_id, it.settlement.provider_reference
        ),
        "Provider": _provider,
        "Merchant": merchant,
        "Recorded": lambda it: settlements.day(it.day),
    }
    exported = {
        "id": lambda it: it.id,
        "recorded_on": lambda it: it.day.isoformat(),
        "merchant": lambda it: it.merchant_name,
        "provider": lambda it: it.provider.name,
        "settlement": lambda it: it.settlement.provider_reference,
        "date": lambda it: it.settlement.paid_on.isoformat(),
        "type": lambda it: it.type,
        "reference": lambda it: it.reference,
        **_exported_amounts(),
        "original_amount": lambda it: (
            it.original_currency and to_major(it.original_amount, it.original_currency)
        ),
        "original_currency": lambda it: it.original_currency,
        "movement": lambda it: it.movement_id,
        "session": lambda it: it.movement and it.movement.session_id,
        "problem": lambda it: it.problem,
        "explanation": lambda it: it.difference.note if hasattr(it, "difference") else "",
    }

    def rows(self) -> QuerySet[SettlementLine]:
        return _lines()

    def heading(self, obj: SettlementLine) -> str:
        return f"Settlement line of {show.money(obj.gross, obj.currency)}"

    def facts(self, obj: SettlementLine) -> dict[str, object]:
        return super().facts(obj) | {"Reference": show.code(obj.reference), "Id": show.code(obj.id)}


def _differences() -> QuerySet[Difference]:
    return Difference.objects.prefetch_related("provider", "settlement", "line", "movement")


_DIFFERENCE: layout.Columns[Difference] = {
    "Difference": lambda d: show.link(Difference, d.id, settlements.what_differs(d)),
    "Problem": lambda d: Problem(d.problem).label,
    "Movement": lambda d: _movement(d.movement),
}


class DifferenceFilters(filters.ByMerchant):
    show = filters.Choice(["closed"], empty="Open")
    problem = filters.Choice(Problem.values, labels=dict(Problem.choices))
    settlement = filters.Hidden()

    def apply(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return super().apply(rows.filter(closed_at__isnull=not self.cleaned_data["show"]))

    def by_show(self, rows: QuerySet[Any], _: str) -> QuerySet[Any]:
        return rows


class Differences(Records):
    shows, title, icon = Difference, "Settlement differences", "rule"
    filters = DifferenceFilters
    columns = {
        **_DIFFERENCE,
        "Status": lambda d: show.badge("CLOSED" if d.closed_at else "OPEN"),
        "Settlement": lambda d: show.link(
            Settlement, d.settlement_id, d.settlement and d.settlement.provider_reference
        ),
        "Provider": _provider,
        "Merchant": merchant,
        "Found": lambda d: show.time(d.created_at),
    }
    exported = {
        "id": lambda d: d.id,
        "created_at": lambda d: d.created_at,
        "merchant": lambda d: d.merchant_name,
        "provider": lambda d: d.provider.name,
        "problem": lambda d: d.problem,
        "detail": settlements.what_differs,
        "line": lambda d: d.line_id,
        "movement": lambda d: d.movement_id,
        "closed_at": lambda d: d.closed_at,
        "closed_by": lambda d: d.closed_by,
        "note": lambda d: d.note,
    }

    def rows(self) -> QuerySet[Difference]:
        return _differences()

    def order(self, form: Any) -> str:
        return "-pk"

    def heading(self, obj: Difference) -> str:
        return f"Difference: {Problem(obj.problem).label.lower()}"

    def facts(self, obj: Difference) -> dict[str, object]:
        return super().facts(obj) | {"Line": show.link(SettlementLine, obj.line_id)}

    def details(self, request: HttpRequest, obj: Difference) -> dict[str, Any]:
        following, tables = settlements.ADVICE[obj.problem], [staff_actions(obj)]
        if obj.closed_at:
            who = obj.closed_by.removeprefix("staff:")
            following = (
                f"Nothing. It was closed on {show.moment(obj.closed_at)} by {who}: {obj.note}"
            )
        else:
            tables.insert(0, _suggestions(obj))
        answers = {
            "What differs?": [settlements.what_differs(obj)],
            "What happens next?": [following],
        }
        return {"answers": answers, "tables": tables}


def _suggestions(difference: Difference) -> layout.Table:
    """What is unmatched on the other side, for the same amount."""
    line, movement = difference.line, difference.movement
    if movement and not line:
        lines = differences.unmatched_lines(difference).prefetch_related("difference")
        lines = lines.filter(gross=movement.amount, currency=movement.currency)
        columns = {"Id": lambda it: show.code(it.id), **_LINE}
        return layout.table("Unmatched lines of this amount", columns, lines[:_SUGGESTED])
    assert line
    movements = differences.unmatched_movements(difference).filter(
        UNSETTLED,
        amount=line.original_amount or line.gross,
        currency=line.original_currency or line.currency,
        created_at__gt=line.created_at - _SUGGESTED_WITHIN,
    )
    shown: layout.Columns[BookedMovement] = {
        "Id": lambda it: show.code(it.id),
        "Movement": _movement,
        "Provider's reference": lambda it: show.code(it.provider_reference),
    }
    # By time alone, PostgreSQL would look for them among all merchants' movements, in that order.
    oldest = movements.order_by("day", "created_at")[:_SUGGESTED]
    return layout.table("Unsettled movements of this amount", shown, oldest)
