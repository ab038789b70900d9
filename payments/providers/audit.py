"""Calls to providers: none is made twice, and no outcome is guessed at."""

from payments.base.audit import Check, Extract, Promise, recent, same_merchant

UNFINISHED_STATES = "('LIVE', 'DEAD')"
MONEY_ACTIONS = """(
    'DEBIT_GIFT', 'CANCEL_GIFT', 'AUTHORIZE_PSP', 'CAPTURE_PSP', 'RELEASE_HOLD', 'REFUND', 'PAYOUT'
)"""

CHANGED = [
    "SELECT subject FROM outbox_entry WHERE due_at IS NOT NULL AND state = 'LIVE'",
    f"SELECT subject FROM outbox_intervention WHERE {recent('created_at')}",
    # A try that began before the period may have ended in it.
    f"""
    SELECT (SELECT subject FROM outbox_entry WHERE key = entry_id)
    FROM outbox_try WHERE {recent("started_at", margin="1 hour")}
    """,
]
EXTRACTS = [
    Extract("outbox_entry", "subject"),
    Extract(
        "outbox_try", "entry_id", f"SELECT key FROM outbox_entry WHERE action IN {MONEY_ACTIONS}"
    ),
]

CHECKS = [
    Check(
        Promise.AT_MAX_ONCE,
        "has {} {} operations that succeeded or still may",
        f"""
        SELECT coalesce(payload->>'leg', subject), count(*), action FROM outbox_entry
        WHERE action IN {MONEY_ACTIONS} AND outcome <> 'declined' AND state <> 'WITHDRAWN'
        GROUP BY 1, action, payload->>'refund', payload->>'version', payload->>'captured_before',
                 CASE WHEN payload ? 'refund' THEN payload->>'original_key' END,
                 CASE WHEN payload ? 'refund' THEN payload->>'original_reference' END
        HAVING count(*) > 1
        """,
    ),
    Check(
        Promise.AT_MAX_ONCE,
        "was sent again after its provider had answered",
        f"""
        SELECT e.key FROM outbox_entry e JOIN (
            SELECT entry_id FROM outbox_try GROUP BY 1
            HAVING max(id) FILTER (WHERE sent AND outcome <> 'lost') > min(id) FILTER (
                WHERE outcome IN ('succeeded', 'declined', 'pending', 'requires_action'))
            ) resent ON entry_id = e.key
        WHERE e.action IN {MONEY_ACTIONS}
        """,
    ),
    Check(
        Promise.UNKNOWN_IS_NOT_FAILED,
        "may have reached its provider, but is {} with no final answer",
        f"""
        SELECT e.key, e.state FROM outbox_entry e
        LEFT JOIN payment_sessions_leg l ON l.id = e.payload->>'leg'
        WHERE e.action IN {MONEY_ACTIONS} AND e.state NOT IN {UNFINISHED_STATES}
          AND e.first_sent_at IS NOT NULL AND e.outcome NOT IN ('succeeded', 'declined')
          -- A release ends an open challenge, whatever has become of it. So does a capture outside.
          AND (e.action = 'AUTHORIZE_PSP'
               AND (l.status IN ('RELEASING', 'RELEASED') OR l.captured_outside)) IS NOT TRUE
        """,
    ),
    same_merchant("outbox_entry", "destination", "providers_provider", key="key"),
]

UNFINISHED = [
    """
    SELECT format('In progress: %s %s entries', count(*), action)
    FROM outbox_entry WHERE due_at IS NOT NULL AND state = 'LIVE' GROUP BY action ORDER BY action
    """,
    """
    SELECT format('Dead letter: %s of %s (%s)', key, subject, cause)
    FROM outbox_entry WHERE state = 'DEAD' ORDER BY ended_at
    """,
    """
    SELECT format('On hold after a restore or failover: %s (%s)', subject,
                  coalesce(nullif(replace(findings, E'\\n', ' '), ''), 'not yet looked up'))
    FROM outbox_doubt WHERE stage <> 'CLEARED' ORDER BY subject
    """,
    """
    SELECT format('Discrepancy: %s (%s)', subject, detail)
    FROM providers_discrepancy WHERE closed_at IS NULL ORDER BY created_at
    """,
    "SELECT format('Paused: %s, by %s', destination, actor) FROM outbox_pause",
]
