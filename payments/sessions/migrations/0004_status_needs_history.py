import pgtrigger.compiler
import pgtrigger.migrations

from outbox.db.migrating import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("events", "0001_initial"),
        ("payment_sessions", "0003_part_owed"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="leg",
            name="legal_status",
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="refund",
            name="legal_status",
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="refundpart",
            name="legal_status",
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="session",
            name="legal_status",
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="leg",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM payment_sessions_leg WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.session_id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('CANCELED', 'CANCELING'), ('CANCELING', 'CANCELED'), ('CAPTURED', 'CANCELING'), ('CAPTURED', 'CAPTURED'), ('CAPTURED', 'PARTIALLY_REFUNDED'), ('CAPTURED', 'REFUNDED'), ('HELD', 'CAPTURED'), ('HELD', 'RELEASING'), ('PARTIALLY_REFUNDED', 'CAPTURED'), ('PARTIALLY_REFUNDED', 'PARTIALLY_REFUNDED'), ('PARTIALLY_REFUNDED', 'REFUNDED'), ('PENDING', 'CANCELED'), ('PENDING', 'CAPTURED'), ('PENDING', 'FAILED'), ('PENDING', 'HELD'), ('PENDING', 'REQUIRES_ACTION'), ('REFUNDED', 'CAPTURED'), ('REFUNDED', 'PARTIALLY_REFUNDED'), ('REFUNDED', 'REFUNDED'), ('RELEASING', 'RELEASED'), ('REQUIRES_ACTION', 'FAILED'), ('REQUIRES_ACTION', 'HELD'), ('REQUIRES_ACTION', 'RELEASING'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="3bc0c099092106407c5a5383ca8e78f5093d0bbb",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_ffff0",
                    table="payment_sessions_leg",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="refund",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM payment_sessions_refund WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('PARTIALLY_SUCCEEDED', 'FAILED'), ('PENDING', 'FAILED'), ('PENDING', 'PARTIALLY_SUCCEEDED'), ('PENDING', 'SUCCEEDED'), ('SUCCEEDED', 'FAILED'), ('SUCCEEDED', 'PARTIALLY_SUCCEEDED'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="517986f8453134cb7b02e8809c88145624acadcf",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_2b483",
                    table="payment_sessions_refund",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="refundpart",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM payment_sessions_refundpart WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.refund_id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('PENDING', 'FAILED'), ('PENDING', 'SUCCEEDED'), ('SUCCEEDED', 'FAILED'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="d3d509146c626f67d36cb073fd4a8c161cadb490",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_85ad5",
                    table="payment_sessions_refundpart",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="session",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM payment_sessions_session WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('AUTHORIZED', 'CANCELED'), ('AUTHORIZED', 'EXPIRED'), ('AUTHORIZED', 'PROCESSING'), ('COLLECTING', 'CANCELED'), ('COLLECTING', 'EXPIRED'), ('COLLECTING', 'PROCESSING'), ('COMPLETED', 'COMPLETED'), ('COMPLETED', 'FULLY_REFUNDED'), ('COMPLETED', 'PARTIALLY_REFUNDED'), ('CREATED', 'CANCELED'), ('CREATED', 'COLLECTING'), ('CREATED', 'EXPIRED'), ('FULLY_REFUNDED', 'COMPLETED'), ('FULLY_REFUNDED', 'FULLY_REFUNDED'), ('FULLY_REFUNDED', 'PARTIALLY_REFUNDED'), ('PARTIALLY_REFUNDED', 'COMPLETED'), ('PARTIALLY_REFUNDED', 'FULLY_REFUNDED'), ('PARTIALLY_REFUNDED', 'PARTIALLY_REFUNDED'), ('PROCESSING', 'AUTHORIZED'), ('PROCESSING', 'CANCELED'), ('PROCESSING', 'COLLECTING'), ('PROCESSING', 'COMPLETED'), ('PROCESSING', 'EXPIRED'), ('PROCESSING', 'ROLLING_BACK'), ('ROLLING_BACK', 'FAILED'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="1119851628631ae98c87afc695650553cb8b0094",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_fb6f8",
                    table="payment_sessions_session",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
    ]
