"""The slow half of the previous migration, which blocks no payment."""

from django.contrib.postgres.operations import AddIndexConcurrently, ValidateConstraint
from django.db import migrations, models


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("payment_sessions", "0005_movements")]

    operations = [
        ValidateConstraint("leg", "leg_own_refunds_within_capture"),
        # A concurrent build that was interrupted leaves an invalid index behind.
        migrations.RunSQL(
            [
                "DROP INDEX CONCURRENTLY IF EXISTS session_overpaid",
                "DROP INDEX CONCURRENTLY IF EXISTS part_adopted_once",
            ],
            migrations.RunSQL.noop,
        ),
        AddIndexConcurrently(
            model_name="session",
            index=models.Index(
                condition=models.Q(("amount_overpaid__gt", 0)),
                fields=["created_at"],
                name="session_overpaid",
            ),
        ),
        migrations.RunSQL(
            """
            CREATE UNIQUE INDEX CONCURRENTLY part_adopted_once
            ON payment_sessions_refundpart (leg_id, provider_reference)
            WHERE adopted_from IS NOT NULL
            """,
            "DROP INDEX CONCURRENTLY part_adopted_once",
            state_operations=[
                migrations.AddConstraint(
                    model_name="refundpart",
                    constraint=models.UniqueConstraint(
                        condition=models.Q(("adopted_from__isnull", False)),
                        fields=("leg", "provider_reference"),
                        name="part_adopted_once",
                    ),
                )
            ],
        ),
    ]
