"""Counts the outside refunds that are pending. They are few, so one statement does."""

from django.db import migrations

COUNT = """
UPDATE payment_sessions_leg SET amount_adopting = pending
FROM (
    SELECT leg_id, sum(amount) AS pending FROM payment_sessions_refundpart
    WHERE adopted_from IS NOT NULL AND status = 'PENDING' GROUP BY 1) parts
WHERE id = leg_id
"""


class Migration(migrations.Migration):
    dependencies = [("payment_sessions", "0017_leg_amount_adopting")]

    operations = [migrations.RunSQL(COUNT, reverse_sql=migrations.RunSQL.noop)]
