"""Ends the dead letters and retries of endpoints that are deleted."""

from typing import Any

from django.db import migrations
from django.db.models import Q
from django.utils import timezone

BATCH = 1000


def withdraw_orphans(apps: Any, schema_editor: Any) -> None:
    deleted = apps.get_model("webhooks", "Endpoint").objects.filter(status="DELETED")
    orphans = apps.get_model("outbox", "Entry").objects.filter(
        Q(state="DEAD") | Q(state="LIVE", due_at__isnull=False, failures__gt=0),
        destination__in=deleted.values("id"),
    )
    while keys := list(orphans.values_list("key", flat=True)[:BATCH]):
        orphans.filter(key__in=keys).update(
            state="WITHDRAWN", cause="", ended_at=timezone.now(), due_at=None, claimed_at=None
        )


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("outbox", "0001_initial"),
        ("webhooks", "0002_secret_receipt_and_redelivery"),
    ]

    operations = [
        migrations.RunPython(withdraw_orphans, migrations.RunPython.noop),
    ]
