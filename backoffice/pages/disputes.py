"""What comes from the providers and needs a person: disputes, and discrepancies."""

from datetime import UTC, datetime
from typing import Any

from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.utils import timezone

from backoffice import answers, filters, layout, show, subjects, wording
from backoffice.models import StaffAction
from backoffice.records import PAGE_SIZE, STAFF_COLUMNS, Records, merchant
from backoffice.timeline import Timeline
from payments.base.money import to_major
from payments.providers.models import Discrepancy, Provider
from payments.sessions.models import Dispute, Leg, Session, disputes

_NO_DEADLINE = datetime(9000, 1, 1, tzinfo=UTC)
_DECIDED_TOO = ("won", "lost", "all")


class DisputeFilters(filters.ByDay):
    show = filters.Choice(["due_soon", "past_deadline", *_DECIDED_TOO], empty="Undecided")

    def apply(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        decided_too = self.cleaned_data["show"] in _DECIDED_TOO
        return super().apply(rows if decided_too else rows.filter(disputes.UNDECIDED))

    def by_show(self, rows: QuerySet[Any], which: str) -> QuerySet[Any]:
        if deadline := disputes.by_deadline(timezone.now()).get(which):
            return rows.filter(deadline)
        return rows if which == "all" else rows.filter(status=which.upper())


def _deadline(dispute: Dispute) -> str:
    if not (dispute.is_undecided and dispute.respond_by):
        return ""
    left = dispute.respond_by - timezone.now()
    note = f"in {show.span(left)}" if left.total_seconds() > 0 else "passed"
    return show.noted(show.time(dispute.respond_by), note)


def _at_provider(dispute: Dispute) -> str:
    reference = show.code(dispute.provider_reference)
    link = show.external(dispute.url, reference) if dispute.url else reference
    return show.noted(link, "entered by hand" if dispute.by_hand else "")


class Disputes(Records):
    shows, title, icon = Dispute, "Disputes", "gavel"
    filters = DisputeFilters
    columns = {
        "Dispute": lambda d: show.link(Dispute, d.id),
        "Status": lambda d: show.badge(d.status),
        "Amount": lambda d: show.amount(d.amount, d.currency),
        "Respond by": _deadline,
        "Reason": lambda d: wording.sentence((d.reason or "").replace("_", " ")),
        "Session": lambda d: show.link(Session, d.session_id, d.session.reference),
        "At the provider": _at_provider,
        "Merchant": merchant,
    }
    exported = {
        "id": lambda d: d.id,
        "created_at": lambda d: d.created_at,
        "merchant": lambda d: d.merchant_name,
        "session": lambda d: d.session_id,
        "reference": lambda d: d.session.reference,
        "status": lambda d: d.status,
        "currency": lambda d: d.currency,
        "amount": lambda d: to_major(d.amount, d.currency),
        "amount_withheld": lambda d: to_major(d.amount_withheld, d.currency),
        "reason": lambda d: d.reason,
        "respond_by": lambda d: d.respond_by,
        "provider": lambda d: d.leg.provider_name,
        "provider_reference": lambda d: d.provider_reference,
        "entered_by_hand": lambda d: "yes" if d.by_hand else "no",
    }

    def rows(self) -> QuerySet[Dispute]:
        return Dispute.objects.prefetch_related("session", "leg")

    def listed(self) -> QuerySet[Dispute]:
        # Only the undecided are sorted by this, and their partial index keeps them few.
        return self.rows().annotate(deadline=Coalesce("respond_by", Value(_NO_DEADLINE)))

    def order(self, form: Any) -> str:
        return (
            super().order(form) if form.data.get("show", "").lower() in _DECIDED_TOO else "deadline"
        )

    def heading(self, obj: Dispute) -> str:
        return f"Dispute of {show.money(obj.amount, obj.currency)}"

    def facts(self, obj: Dispute) -> dict[str, object]:
        leg: Leg = obj.leg
        return super().facts(obj) | {
            "Provider": show.link(Provider, leg.provider_id, leg.provider_name),
            "Recorded": show.time(obj.created_at),
            "Id": show.code(obj.id),
        }

    def details(self, request: HttpRequest, obj: Dispute) -> dict[str, Any]:
        done = StaffAction.objects.filter(target=obj.id).order_by("-id")[:PAGE_SIZE]
        return {
            "answers": answers.of_dispute(obj),
            "tables": [layout.table("Staff actions", STAFF_COLUMNS, done)],
        }


class DiscrepancyFilters(filters.ByMerchant):
    show = filters.Choice(["closed"], empty="Open")

    def apply(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return super().apply(rows.filter(closed_at__isnull=not self.cleaned_data["show"]))

    def by_show(self, rows: QuerySet[Any], _: str) -> QuerySet[Any]:
        return rows


class Discrepancies(Records):
    shows, title, icon = Discrepancy, "Discrepancies", "difference"
    filters = DiscrepancyFilters
    columns = {
        "Discrepancy": lambda d: show.link(Discrepancy, d.id, d.detail),
        "Status": lambda d: show.badge("CLOSED" if d.closed_at else "OPEN"),
        "For": lambda d: subjects.link(d.subject),
        "Provider": lambda d: show.link(Provider, d.provider_id, d.provider.name),
        "Provider's reference": lambda d: show.code(d.reference),
        "Merchant": merchant,
        "Found": lambda d: show.time(d.created_at),
    }

    def rows(self) -> QuerySet[Discrepancy]:
        return Discrepancy.objects.select_related("provider")

    def order(self, form: Any) -> str:
        return "-pk"  # Ids sort by time, and only the open ones have an index on `created_at`.

    def details(self, request: HttpRequest, obj: Discrepancy) -> dict[str, Any]:
        return {"answers": answers.of_discrepancy(obj)}


def for_one_payment(columns: layout.Columns[Any]) -> layout.Columns[Any]:
    """Without the columns that would only name the payment whose page this is."""
    return {
        name: cell for name, cell in columns.items() if name not in ("Session", "For", "Merchant")
    }


def discrepancy_table(timeline: Timeline) -> layout.Table:
    columns = for_one_payment(Discrepancies.columns)
    return layout.table("Discrepancies", columns, timeline.discrepancies)
