from django.db import migrations, models

from outbox.db.migrating import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [("payment_sessions", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="refundpart",
            name="amount_made_good",
            field=models.BigIntegerField(
                db_default=0,
                default=0,
                help_text="Once it has failed: refunded again since, or waived.",
            ),
        ),
    ]
