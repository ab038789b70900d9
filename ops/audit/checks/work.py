"""Calls to providers: none is made twice, none is guessed at, and none that is due is missing."""

from ops.audit.promises import Check, Promise

_UNFINISHED = "('LIVE', 'DEAD')"
_MONEY = """(
    'DEBIT_GIFT', 'CANCEL_GIFT', 'AUTHORIZE_PSP', 'CAPTURE_PSP', 'RELEASE_HOLD', 'REFUND', 'PAYOUT'
)"""

CHECKS = [
    Check(
        Promise.AT_MOST_ONCE,
        "has {} {} operations that succeeded or still may",
        f"""
        SELECT coalesce(payload->>'leg', subject), count(*), action FROM outbox_entry
        WHERE action IN {_MONEY} AND outcome <> 'declined' AND state <> 'WITHDRAWN'
        GROUP BY 1, action, payload->>'refund' HAVING count(*) > 1
        """,
    ),
    Check(
        Promise.AT_MOST_ONCE,
        "was sent again after its provider had answered",
        f"""
        SELECT e.key FROM outbox_entry e JOIN (
            SELECT entry_id FROM outbox_try GROUP BY 1
            HAVING max(id) FILTER (WHERE sent AND outcome <> 'lost') > min(id) FILTER (
                WHERE outcome IN ('succeeded', 'declined', 'pending', 'requires_action'))
            ) resent ON entry_id = e.key
        WHERE e.action IN {_MONEY}
        """,
    ),
    Check(
        Promise.UNKNOWN_IS_NOT_FAILED,
        "may have reached its provider, but is {} with no final answer",
        f"""
        SELECT e.key, e.state FROM outbox_entry e
        LEFT JOIN payment_sessions_leg l ON l.id = e.payload->>'leg'
        WHERE e.action IN {_MONEY} AND e.state NOT IN {_UNFINISHED}
          AND e.first_sent_at IS NOT NULL AND e.outcome NOT IN ('succeeded', 'declined')
          -- A release ends an open challenge, whatever has become of it.
          AND (e.action = 'AUTHORIZE_PSP' AND l.status IN ('RELEASING', 'RELEASED')) IS NOT TRUE
        """,
    ),
    Check(
        Promise.UNKNOWN_IS_NOT_FAILED,
        "is {}, although {} has no final answer",
        f"""
        SELECT l.id, l.status, e.key FROM outbox_entry e
        JOIN payment_sessions_leg l ON l.id = e.payload->>'leg'
        WHERE e.state IN {_UNFINISHED}
          AND e.action IN ('DEBIT_GIFT', 'AUTHORIZE_PSP', 'CAPTURE_PSP')
          AND l.awaiting <> e.action AND l.status <> 'REQUIRES_ACTION'
        """,
    ),
    Check(
        Promise.NOTHING_IS_STRANDED,
        "is {}, and waits for a call that is neither queued nor a dead letter",
        f"""
        SELECT l.id, l.status FROM payment_sessions_leg l
        WHERE (l.awaiting <> '' OR l.status IN ('REQUIRES_ACTION', 'RELEASING', 'CANCELING'))
          AND NOT EXISTS (
            SELECT FROM outbox_entry e WHERE e.subject = l.session_id
            AND e.payload->>'leg' = l.id AND e.state IN {_UNFINISHED})
        """,
    ),
    Check(
        Promise.NOTHING_IS_STRANDED,
        "is PENDING, and its refund is neither queued nor a dead letter",
        f"""
        SELECT p.id FROM payment_sessions_refundpart p WHERE p.status = 'PENDING' AND NOT EXISTS (
            SELECT FROM outbox_entry WHERE key = 'refund:' || p.id AND state IN {_UNFINISHED})
        """,
    ),
    Check(
        Promise.NOTHING_IS_STRANDED,
        "is {} with no deadline, and with no call to wait for",
        f"""
        SELECT s.id, s.status FROM payment_sessions_session s
        WHERE (s.status = 'ROLLING_BACK' OR s.status = 'PROCESSING' AND s.capturing)
          AND NOT EXISTS (
            SELECT FROM outbox_entry
            WHERE subject = s.id AND action IN {_MONEY} AND state IN {_UNFINISHED})
        """,
    ),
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
    "SELECT format('Paused: %s, by %s', destination, actor) FROM outbox_pause",
]
