"""What PostgreSQL refuses by itself, whatever the code above it does."""

import pytest
from django.db import DatabaseError, connection

from tests.support.driving import drain
from tests.support.wallets import payout

COPY_AN_ENTRY = """
INSERT INTO ledger_entry
SELECT (jsonb_populate_record(entry, '{"id": "ent_copy"}')).* FROM ledger_entry entry LIMIT 1
"""


def test_the_database_refuses_whatever_would_break_the_books(shop, wallets):
    ada = wallets.open(5000)
    wallets.start(payout(ada, 1000, "payout_decline"))
    drain()
    wallets.start(payout(ada, 1000))

    for sql, error in [
        ("UPDATE ledger_account SET folded = 999 WHERE kind = 'WALLET'", "never_overdrawn"),
        ("UPDATE ledger_account SET reserved = 5001 WHERE kind = 'WALLET'", "never_overdrawn"),
        ("UPDATE ledger_account SET reserved = -1", "never_overdrawn"),
        ("UPDATE ledger_account SET kind = 'SALES' WHERE kind = 'WALLET'", "Cannot update"),
        ("DELETE FROM ledger_account", "Cannot delete"),
        ("UPDATE ledger_entry SET amount = amount * 2", "Cannot update"),
        ("DELETE FROM ledger_entry", "Cannot update or delete"),
        (COPY_AN_ENTRY, "posted_once"),
        *(
            (f"UPDATE ledger_transfer SET status = '{new}' WHERE status = '{old}'", "pgtrigger")
            for old in ("POSTED", "VOIDED")
            for new in ("POSTED", "VOIDED", "RESERVED")
        ),
        ("UPDATE ledger_transfer SET amount = 1 WHERE status = 'RESERVED'", "Cannot update"),
        ("DELETE FROM ledger_transfer WHERE status = 'RESERVED'", "Cannot delete"),
        ("UPDATE intents_intent SET status = 'SETTLED' WHERE status = 'FAILED'", "transition"),
    ]:
        with pytest.raises(DatabaseError, match=error), connection.cursor() as cursor:
            cursor.execute(sql)

    assert (wallets.balance(ada), wallets.available(ada)) == (5000, 4000)


def test_incoming_rows_are_vacuumed_often(transactional_db):
    """`makemigrations` cannot write this setting, so a new migration could lose it."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT reloptions FROM pg_class WHERE relname = 'ledger_incoming'")
        assert "autovacuum_vacuum_scale_factor=0" in cursor.fetchone()[0]
