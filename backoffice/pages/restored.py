"""The payments that are on hold because the database went back in time."""

from typing import Any

from django.db.models import QuerySet

from backoffice import filters, show, subjects, wording
from backoffice.records import Records, merchant
from intents.models import Intent
from outbox.models import RestoredSubject
from payments.providers import restored
from payments.sessions.models import Session


class StageFilter(filters.Filters):
    stage = filters.Choice([restored.Stage.CHECKING, restored.Stage.REVIEW])


class OnHold(Records):
    shows, title, icon = RestoredSubject, "On hold after a failover", "history"
    newest_by = "since"
    filters = StageFilter
    columns = {
        "Hold": lambda r: show.link(RestoredSubject, r.subject, r.get_stage_display()),
        "Merchant": lambda r: r.payment and merchant(r),
        "Payment": lambda r: (
            r.payment and show.anchor(subjects.url(r.subject), r.payment.reference or r.subject)
        ),
        "Amount": lambda r: r.payment and show.amount(r.payment.amount, r.payment.currency),
        "Status": lambda r: r.payment and show.badge(r.payment.status),
        "Why": lambda r: " ".join(reasons(r)),
    }

    def listed(self) -> QuerySet[RestoredSubject]:
        return restored.on_hold()

    def prepare(self, objects: list[Any]) -> None:
        ids = [row.subject for row in objects]
        payments = {**Session.objects.in_bulk(ids), **Intent.objects.in_bulk(ids)}
        for row in objects:
            row.payment = payments.get(row.subject)
            row.merchant_id = row.payment.merchant_id if row.payment else ""
        super().prepare(objects)

    def facts(self, obj: RestoredSubject) -> dict[str, object]:
        return super().facts(obj) | {"Last change before the gap": show.time(obj.since)}

    def heading(self, obj: RestoredSubject) -> str:
        return f"Hold on {obj.subject}"


def reasons(payment: RestoredSubject) -> list[str]:
    lines = [*payment.findings.splitlines(), *payment.error.splitlines()]
    if not lines and payment.stage == restored.Stage.CHECKING:
        return ["The sweeper has yet to ask its providers what they did in the lost time."]
    return [wording.sentence(line) for line in lines]
