import pgtrigger.compiler
import pgtrigger.migrations

from outbox.db.migrating import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("events", "0001_initial"),
        ("ledger", "0001_initial"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="account",
            name="legal_status",
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="giftcard",
            name="legal_status",
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="transfer",
            name="legal_status",
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="account",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM ledger_account WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('ACTIVE', 'FROZEN'), ('FROZEN', 'ACTIVE'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="559e709fc007584099727af41eb90a0ee3c93a07",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_d1a7b",
                    table="ledger_account",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="giftcard",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM ledger_giftcard WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('ACTIVE', 'DISABLED'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="ae659bd3390ee658c3de1fac868875bc1bbdbe56",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_00acb",
                    table="ledger_giftcard",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="transfer",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    func="SET LOCAL enable_seqscan = off;\nIF NEW.status = 'POSTED' AND (SELECT count(*) FROM ledger_entry WHERE transfer_id = NEW.id) = 2\nOR NEW.status = 'VOIDED'\n    AND EXISTS (SELECT FROM events_transition WHERE subject = NEW.source AND target = 'FAILED')\nTHEN RETURN NULL; END IF;\nRAISE EXCEPTION 'pgtrigger: % became % with no record of why', NEW.id, NEW.status;\n",
                    hash="0fc1db74a3c51a987236510bf82761b95c275abe",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_fd42f",
                    table="ledger_transfer",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
