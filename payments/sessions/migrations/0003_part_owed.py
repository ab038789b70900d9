"""Indexes the failed refunds, and counts the refunds that followed each one as its retries."""

from typing import Any

from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import migrations, models, transaction


def count_retries(apps: Any, schema_editor: Any) -> None:
    sessions = apps.get_model("payment_sessions", "Session").objects
    parts = apps.get_model("payment_sessions", "RefundPart").objects
    history = apps.get_model("events", "Transition").objects
    affected = parts.filter(status="FAILED").values_list("refund__session_id", flat=True)
    for session_id in set(affected):
        with transaction.atomic():
            sessions.select_for_update().get(id=session_id)
            own = parts.filter(refund__session_id=session_id).in_bulk()
            steps = history.filter(subject__in={part.refund_id for part in own.values()})
            failed: list[Any] = []
            for step in steps.filter(object_id__in=own).order_by("id"):
                part = own[step.object_id]
                if step.target == "FAILED":
                    part.amount_made_good = 0
                    failed.append(part)
                elif step.source is None:
                    _make_good(failed, part)
            parts.bulk_update(failed, ["amount_made_good"])


def _make_good(failed: list[Any], retry: Any) -> None:
    unused = retry.amount
    for part in sorted(failed, key=lambda part: part.leg_id != retry.leg_id):
        amount = min(part.amount - part.amount_made_good, unused)
        part.amount_made_good += amount
        unused -= amount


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
