import pgtrigger.compiler
import pgtrigger.migrations

from outbox.db.migrating import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("events", "0001_initial"),
        ("intents", "0001_initial"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="intent",
            name="legal_status",
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="intent",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM intents_intent WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('AUTHORIZED', 'FAILED'), ('AUTHORIZED', 'MANUAL_REVIEW'), ('AUTHORIZED', 'SETTLED'), ('AUTHORIZED', 'SETTLING'), ('CREATED', 'CANCELED'), ('CREATED', 'EXPIRED'), ('CREATED', 'FAILED'), ('CREATED', 'VALIDATED'), ('MANUAL_REVIEW', 'AUTHORIZED'), ('MANUAL_REVIEW', 'FAILED'), ('MANUAL_REVIEW', 'SETTLED'), ('SETTLING', 'FAILED'), ('SETTLING', 'MANUAL_REVIEW'), ('SETTLING', 'SETTLED'), ('VALIDATED', 'AUTHORIZED'), ('VALIDATED', 'FAILED'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="3240a03b6b190b9a789361770561b93a67f79230",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_06ea8",
                    table="intents_intent",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
