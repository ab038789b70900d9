from django.db import migrations


class Migration(migrations.Migration):
    """The model is renamed, and keeps its table."""

    dependencies = [("ops", "0003_timeline")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Tally", "CounterValue"),
                migrations.AlterModelTable("CounterValue", "ops_tally"),
            ]
        )
    ]
