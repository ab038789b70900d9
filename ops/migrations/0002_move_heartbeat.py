from django.db import migrations


class Migration(migrations.Migration):
    """The model moves to `outbox`, and keeps its table."""

    dependencies = [("ops", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel("Heartbeat")])
    ]
