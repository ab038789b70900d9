from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("payment_sessions", "0006_movements_indexes"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="amount_overpaid_closed",
            field=models.BigIntegerField(
                db_default=0,
                default=0,
                help_text="What finance has recovered or written off, of that.",
            ),
        ),
    ]
