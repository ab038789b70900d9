from django.db import migrations, models

import outbox.fields
from outbox.db.migrating import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("outbox", "0001_initial"), ("ops", "0002_move_heartbeat")]

    operations = [
        # Only the models' names and homes change. Their tables stay as they are.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Doubt", "RestoredSubject"),
                migrations.AlterModelTable("RestoredSubject", "outbox_doubt"),
                migrations.AlterField(
                    "RestoredSubject",
                    "since",
                    models.DateTimeField(help_text="The last change that the database still has."),
                ),
                migrations.CreateModel(
                    name="Heartbeat",
                    fields=[
                        (
                            "loop",
                            outbox.fields.KeyField(
                                max_length=128, primary_key=True, serialize=False
                            ),
                        ),
                        ("beat_at", models.DateTimeField()),
                    ],
                    options={"db_table": "ops_heartbeat"},
                ),
            ]
        ),
        migrations.AddField(
            "RestoredSubject",
            "stage",
            models.CharField(
                choices=[
                    ("CHECKING", "Being looked up"),
                    ("REVIEW", "Needs a person"),
                    ("CLEARED", "Cleared"),
                ],
                db_default="CLEARED",
                max_length=16,
            ),
        ),
        migrations.AddField(
            "RestoredSubject",
            "due_at",
            models.DateTimeField(help_text="When it is next looked up.", null=True),
        ),
        migrations.AddField(
            "RestoredSubject",
            "findings",
            models.TextField(db_default="", help_text="What a person has to check, a line each."),
        ),
        migrations.AddField(
            "RestoredSubject",
            "error",
            models.TextField(db_default="", help_text="Why the latest look-up failed."),
        ),
        migrations.AddIndex(
            "RestoredSubject",
            models.Index(
                condition=~models.Q(stage="CLEARED"), fields=["stage"], name="restored_on_hold"
            ),
        ),
    ]
