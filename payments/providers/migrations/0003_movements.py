import functools

import django.db.models.deletion
from django.db import migrations, models

import outbox.fields
import payments.base.ids


class Migration(migrations.Migration):
    dependencies = [
        ("merchants", "0001_initial"),
        ("providers", "0002_default_and_retired"),
    ]

    operations = [
        migrations.CreateModel(
            name="ChangeFeed",
            fields=[
                (
                    "provider",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="feed",
                        serialize=False,
                        to="providers.provider",
                    ),
                ),
                (
                    "since",
                    models.DateTimeField(help_text="Where it starts, until there is a cursor."),
                ),
                ("cursor", models.TextField(blank=True)),
                ("due_at", models.DateTimeField(db_index=True)),
                (
                    "read_at",
                    models.DateTimeField(help_text="When it was last read to its end.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Discrepancy",
            fields=[
                (
                    "id",
                    outbox.fields.KeyField(
                        default=functools.partial(payments.base.ids.new, *("dsc",)),
                        editable=False,
                        max_length=128,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "subject",
                    outbox.fields.KeyField(
                        db_index=True,
                        help_text="The session, the intent, or else the provider.",
                        max_length=128,
                    ),
                ),
                (
                    "about",
                    outbox.fields.KeyField(
                        help_text="The leg's id, or the key of the outbox entry.", max_length=128
                    ),
                ),
                ("reference", models.TextField(blank=True, help_text="The provider's.")),
                ("detail", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("closed_at", models.DateTimeField(null=True)),
                ("closed_by", models.TextField(blank=True)),
                ("note", models.TextField(blank=True, help_text="Why it was closed.")),
                (
                    "merchant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="merchants.merchant",
                    ),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="providers.provider",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "discrepancies",
                "indexes": [
                    models.Index(
                        condition=models.Q(("closed_at", None)),
                        fields=["created_at"],
                        name="discrepancy_open",
                    )
                ],
            },
        ),
        # The feeds of existing accounts start now. `reconcile` finds what happened before.
        migrations.RunSQL(
            """
            INSERT INTO providers_changefeed (provider_id, since, cursor, due_at)
            SELECT id, now(), '', now() FROM providers_provider WHERE driver <> 'house';
            SET CONSTRAINTS ALL IMMEDIATE
            """,
            migrations.RunSQL.noop,
        ),
    ]
