import functools

import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.text
import django_fsm
import pgtrigger.compiler
import pgtrigger.migrations
from django.contrib.postgres.operations import AddConstraintNotValid
from django.db import migrations, models

import outbox.fields
import payments.base.ids
from outbox.db.migrating import OnlineMigration


class Migration(OnlineMigration):
    dependencies = [
        ("merchants", "0001_initial"),
        ("payment_sessions", "0004_status_needs_history"),
        ("providers", "0002_default_and_retired"),
    ]

    operations = [
        migrations.CreateModel(
            name="Dispute",
            fields=[
                ("version", models.IntegerField(default=0)),
                (
                    "id",
                    outbox.fields.KeyField(
                        default=functools.partial(payments.base.ids.new, *("dsp",)),
                        editable=False,
                        max_length=128,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "status",
                    django_fsm.FSMField(
                        choices=[
                            ("INQUIRY", "Inquiry"),
                            ("OPEN", "Open"),
                            ("WON", "Won"),
                            ("LOST", "Lost"),
                        ],
                        default="OPEN",
                        max_length=32,
                    ),
                ),
                (
                    "amount",
                    models.BigIntegerField(help_text="It may be above or below what the leg paid."),
                ),
                ("currency", models.CharField(max_length=3)),
                ("reason", models.TextField(null=True)),
                ("respond_by", models.DateTimeField(null=True)),
                ("provider_reference", models.TextField()),
                (
                    "url",
                    models.TextField(
                        blank=True, help_text="The provider's page, where evidence is given."
                    ),
                ),
                (
                    "by_hand",
                    models.BooleanField(
                        default=False, help_text="No provider has reported it yet."
                    ),
                ),
                ("created_at", models.DateTimeField()),
            ],
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="leg",
            name="legal_status",
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name="session",
            name="legal_status",
        ),
        migrations.RemoveConstraint(
            model_name="leg",
            name="leg_refunds_within_capture",
        ),
        migrations.AddField(
            model_name="leg",
            name="amount_adopted",
            field=models.BigIntegerField(
                db_default=0,
                default=0,
                help_text="The part of those two that was refunded outside.",
            ),
        ),
        migrations.AddField(
            model_name="leg",
            name="amount_disputed",
            field=models.BigIntegerField(db_default=0, default=0, help_text="Open and lost."),
        ),
        migrations.AddField(
            model_name="leg",
            name="captured_outside",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="leg",
            name="read_after_answer",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Its movements wait for a call's answer."
            ),
        ),
        migrations.AddField(
            model_name="leg",
            name="recorded_undos",
            field=models.JSONField(help_text="Read it through `undos`.", null=True),
        ),
        migrations.AddField(
            model_name="refund",
            name="origin",
            field=models.CharField(
                choices=[("merchant", "Merchant"), ("provider", "Provider")],
                db_default="merchant",
                default="merchant",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="refundpart",
            name="adopted_from",
            field=models.CharField(
                choices=[("provider", "Provider"), ("staff", "Staff")], max_length=16, null=True
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="amount_overpaid",
            field=models.BigIntegerField(
                db_default=0,
                default=0,
                help_text="What refunds and disputes gave beyond what was paid.",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="leg",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM payment_sessions_leg WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.session_id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('CANCELED', 'CANCELING'), ('CANCELING', 'CANCELED'), ('CAPTURED', 'CANCELING'), ('CAPTURED', 'CAPTURED'), ('CAPTURED', 'PARTIALLY_REFUNDED'), ('CAPTURED', 'REFUNDED'), ('HELD', 'CAPTURED'), ('HELD', 'FAILED'), ('HELD', 'RELEASING'), ('PARTIALLY_REFUNDED', 'CAPTURED'), ('PARTIALLY_REFUNDED', 'PARTIALLY_REFUNDED'), ('PARTIALLY_REFUNDED', 'REFUNDED'), ('PENDING', 'CANCELED'), ('PENDING', 'CAPTURED'), ('PENDING', 'FAILED'), ('PENDING', 'HELD'), ('PENDING', 'REQUIRES_ACTION'), ('REFUNDED', 'CAPTURED'), ('REFUNDED', 'PARTIALLY_REFUNDED'), ('REFUNDED', 'REFUNDED'), ('RELEASED', 'CAPTURED'), ('RELEASING', 'CAPTURED'), ('RELEASING', 'RELEASED'), ('REQUIRES_ACTION', 'FAILED'), ('REQUIRES_ACTION', 'HELD'), ('REQUIRES_ACTION', 'RELEASING'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="6bbcaa5c69e4bff3ada76e3cb7e69aa21878a38f",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_ffff0",
                    table="payment_sessions_leg",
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
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM payment_sessions_session WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('AUTHORIZED', 'CANCELED'), ('AUTHORIZED', 'EXPIRED'), ('AUTHORIZED', 'PROCESSING'), ('AUTHORIZED', 'ROLLING_BACK'), ('COLLECTING', 'CANCELED'), ('COLLECTING', 'EXPIRED'), ('COLLECTING', 'PROCESSING'), ('COMPLETED', 'COMPLETED'), ('COMPLETED', 'FULLY_REFUNDED'), ('COMPLETED', 'PARTIALLY_REFUNDED'), ('CREATED', 'CANCELED'), ('CREATED', 'COLLECTING'), ('CREATED', 'EXPIRED'), ('FULLY_REFUNDED', 'COMPLETED'), ('FULLY_REFUNDED', 'FULLY_REFUNDED'), ('FULLY_REFUNDED', 'PARTIALLY_REFUNDED'), ('PARTIALLY_REFUNDED', 'COMPLETED'), ('PARTIALLY_REFUNDED', 'FULLY_REFUNDED'), ('PARTIALLY_REFUNDED', 'PARTIALLY_REFUNDED'), ('PROCESSING', 'AUTHORIZED'), ('PROCESSING', 'CANCELED'), ('PROCESSING', 'COLLECTING'), ('PROCESSING', 'COMPLETED'), ('PROCESSING', 'EXPIRED'), ('PROCESSING', 'ROLLING_BACK'), ('ROLLING_BACK', 'FAILED'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="74199ad275338f963da545e41eb99d9ce3c3d409",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_fb6f8",
                    table="payment_sessions_session",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        AddConstraintNotValid(
            model_name="leg",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "amount__gte",
                        django.db.models.expressions.CombinedExpression(
                            django.db.models.expressions.CombinedExpression(
                                models.F("amount_refunded"), "+", models.F("amount_refunding")
                            ),
                            "-",
                            models.F("amount_adopted"),
                        ),
                    ),
                    ("amount_refunded__gte", 0),
                    ("amount_refunding__gte", 0),
                ),
                name="leg_own_refunds_within_capture",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="leg",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                to="payment_sessions.leg",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="merchant",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="merchants.merchant",
            ),
        ),
        migrations.AddField(
            model_name="dispute",
            name="session",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=django.db.models.deletion.PROTECT,
                to="payment_sessions.session",
            ),
        ),
        migrations.AddIndex(
            model_name="dispute",
            index=models.Index(fields=["merchant", "created_at"], name="dispute_by_merchant"),
        ),
        migrations.AddIndex(
            model_name="dispute",
            index=models.Index(fields=["created_at"], name="dispute_by_time"),
        ),
        migrations.AddIndex(
            model_name="dispute",
            index=models.Index(
                condition=models.Q(("status__in", ["INQUIRY", "OPEN"])),
                fields=["respond_by"],
                name="dispute_deadline",
            ),
        ),
        migrations.AddIndex(
            model_name="dispute",
            index=models.Index(
                django.db.models.functions.text.Lower("provider_reference"), name="dispute_search"
            ),
        ),
        migrations.AddConstraint(
            model_name="dispute",
            constraint=models.UniqueConstraint(
                fields=("leg", "provider_reference"), name="dispute_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="dispute",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount__gt", 0)), name="dispute_amount_is_positive"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="dispute",
            trigger=pgtrigger.compiler.Trigger(
                name="legal_status",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.status <> NEW.status)",
                    constraint="CONSTRAINT",
                    declare="DECLARE reached text; step record;",
                    func="SET LOCAL enable_seqscan = off;\nSELECT status INTO reached FROM payment_sessions_dispute WHERE id = NEW.id;\nFOR step IN\n    SELECT source, target FROM events_transition\n    WHERE subject = NEW.id AND object_id = NEW.id ORDER BY -id\nLOOP\n    EXIT WHEN (step.target = reached AND (step.source, step.target) IN (('INQUIRY', 'LOST'), ('INQUIRY', 'OPEN'), ('INQUIRY', 'WON'), ('LOST', 'INQUIRY'), ('LOST', 'OPEN'), ('LOST', 'WON'), ('OPEN', 'INQUIRY'), ('OPEN', 'LOST'), ('OPEN', 'WON'), ('WON', 'INQUIRY'), ('WON', 'LOST'), ('WON', 'OPEN'))) IS NOT TRUE;\n    IF step.source = OLD.status THEN RETURN NULL; END IF;\n    reached := step.source;\nEND LOOP;\nRAISE EXCEPTION 'pgtrigger: % went from % to % with no such transition in its history',\n    NEW.id, OLD.status, NEW.status;\n",
                    hash="3c5a803aa7e2c644ba709f1855344e9e60f1ccf0",
                    operation="UPDATE",
                    pgid="pgtrigger_legal_status_74bc7",
                    table="payment_sessions_dispute",
                    timing="DEFERRABLE INITIALLY DEFERRED",
                    when="AFTER",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="dispute",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="025e30a09b9646b83afbbd87b5b0372a1be57768",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_cbc85",
                    table="payment_sessions_dispute",
                    when="BEFORE",
                ),
            ),
        ),
    ]
