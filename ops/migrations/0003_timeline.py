from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ops", "0002_move_heartbeat")]

    operations = [
        migrations.CreateModel(
            name="Timeline",
            fields=[
                ("id", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("fingerprint", models.TextField()),
                (
                    "backup_label",
                    models.DateTimeField(
                        help_text="Of the base backup it started from.", null=True
                    ),
                ),
            ],
        ),
        migrations.RunSQL("CREATE UNLOGGED TABLE ops_canary ()", "DROP TABLE ops_canary"),
    ]
