"""Indexes the failed refunds, and finds which of them later refunds have made good."""

from typing import Any

from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models, transaction


def count_retries(apps: Any, schema_editor: Any) -> None:
    """Replays each session's refunds by the rule of `debts.count_new_refund`."""
    sessions = apps.get_model("payment_sessions", "Session").objects
    legs = apps.get_model("payment_sessions", "Leg").objects
    parts = apps.get_model("payment_sessions", "RefundPart").objects
    history = apps.get_model("events", "Transition").objects
    affected = parts.filter(status="FAILED").values_list("refund__session_id", flat=True)
    for session_id in set(affected):
        with transaction.atomic():
            sessions.select_for_update().get(id=session_id)
            paid = legs.filter(session_id=session_id, removed=False)
            left = paid.aggregate(total=models.Sum("amount", default=0))["total"]
            own = parts.filter(refund__session_id=session_id).in_bulk()
            begun: set[str] = set()
            steps = history.filter(subject__in={part.refund_id for part in own.values()})
            failed: list[Any] = []
            for step in steps.filter(object_id__in=own).order_by("id"):
                part = own[step.object_id]
                if step.target == "FAILED":
                    part.amount_made_good = 0
                    failed.append(part)
                    left += part.amount
                elif part.refund_id not in begun:
                    begun.add(part.refund_id)
                    refund = [each for each in own.values() if each.refund_id == part.refund_id]
                    left -= sum(each.amount for each in refund)
                    _count_as_retry(failed, refund, left)
            parts.bulk_update(failed, ["amount_made_good"])


def _count_as_retry(failed: list[Any], refund: list[Any], left: int) -> None:
    legs, amount = {part.leg_id for part in refund}, sum(part.amount for part in refund)
    failed = sorted(failed, key=lambda part: (part.leg_id not in legs, part.id))
    by_refund = [[p for p in failed if p.refund_id == part.refund_id] for part in failed]
    for parts in [failed, *by_refund, *([part] for part in failed)]:
        if _owed(parts) == amount:
            _make_good(parts, amount)
            break
    _make_good(failed, _owed(failed) - left)


def _owed(parts: list[Any]) -> int:
    return sum(part.amount - part.amount_made_good for part in parts)


def _make_good(parts: list[Any], amount: int) -> None:
    for part in parts:
        covered = max(0, min(_owed([part]), amount))
        part.amount_made_good += covered
        amount -= covered


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("events", "0001_initial"), ("payment_sessions", "0002_part_made_good")]

    operations = [
        # A concurrent build that was interrupted leaves an invalid index behind.
        migrations.RunSQL("DROP INDEX CONCURRENTLY IF EXISTS part_owed", migrations.RunSQL.noop),
        AddIndexConcurrently(
            model_name="refundpart",
            index=models.Index(
                condition=models.Q(
                    ("amount_made_good__lt", models.F("amount")), ("status", "FAILED")
                ),
                fields=["leg"],
                name="part_owed",
            ),
        ),
        migrations.RunPython(count_retries, migrations.RunPython.noop),
    ]
