"""A session has taken all of its amount or nothing, as its providers say, and none is stranded."""

from payments.base.audit import (
    Check,
    Extract,
    Promise,
    announced,
    recent,
    same_merchant,
    unpurged,
    whole,
)
from payments.providers.audit import MONEY_ACTIONS, UNFINISHED_STATES
from payments.sessions.capturing import capture_audit
from payments.sessions.shares import wallet_audit

_SESSION, _LEG = "payment_sessions_session", "payment_sessions_leg"
_PAID = "('COMPLETED', 'PARTIALLY_REFUNDED', 'FULLY_REFUNDED')"
_TAKEN = "('CAPTURED', 'PARTIALLY_REFUNDED', 'REFUNDED')"
# Of the leg `l`. One that an earlier release undid has no list, and gave back all that it took.
_UNDONE = """CASE WHEN l.recorded_undos IS NOT NULL THEN (
    SELECT coalesce(sum((undo->>'amount')::bigint), 0)::bigint
    FROM jsonb_array_elements(l.recorded_undos) undo)
    WHEN l.status = 'CANCELED' THEN l.amount ELSE 0 END"""
_SUM_OF_CAPTURES = """SELECT sum((it->>'amount')::bigint)::bigint
    FROM jsonb_array_elements(l.recorded_captures) it"""
_TOOK = f"""coalesce(CASE WHEN l.recorded_captures IS NOT NULL THEN ({_SUM_OF_CAPTURES}) END,
    l.amount + l.amount_unused)"""
_TOOK_WITH_NO_CALL = f"""CASE WHEN l.recorded_captures IS NOT NULL
    THEN coalesce(({_SUM_OF_CAPTURES} WHERE it->>'key' = 'authorize:' || l.id), 0)
    WHEN l.captured_outside OR l.captured_at_once THEN l.amount + l.amount_unused ELSE 0 END"""
_HAS_PAID = f"""(l.status IN {_TAKEN} OR l.status IN ('CANCELING', 'CANCELED')
    OR l.recorded_captures IS NOT NULL)"""
_KEPT = f"(l.amount - l.amount_refunded - l.amount_disputed - {_UNDONE})"
_UNUSED_OWED = f"greatest(0, l.amount_unused - {_UNDONE} - l.amount_adopted - l.amount_disputed)"
_KEPT_IF_LIVE = f"({_TOOK} - l.amount + {_KEPT} - {_UNUSED_OWED})"
_WAITS_FOR_A_REFUND = "l.removed AND l.amount_refunding > 0"

CHILDREN = [(f"payment_sessions_{it}", "session_id") for it in ("capture", "refund", "dispute")]
EXTRACTS = [
    Extract(_SESSION, "id"),
    Extract(_LEG, "session_id", indexed=("session_id",)),
    Extract("payment_sessions_capture", "session_id"),
    Extract("payment_sessions_refund", "session_id"),
    Extract("payment_sessions_refundpart", "leg_id", f"SELECT id FROM {_LEG}", ("leg_id",)),
    Extract("payment_sessions_dispute", "session_id"),
    Extract("payment_sessions_clawback", "session_id"),
]

CHECKS = [
    Check(
        Promise.ALL_OR_NOTHING,
        "is {} for {}, but its legs have taken {} and refunded {}",
        f"""
        SELECT s.id, s.status, s.amount, coalesce(taken, 0), coalesce(refunded, 0)
        FROM payment_sessions_session s LEFT JOIN (
            SELECT session_id, bool_and(status IN {_TAKEN}) AS whole,
                   bool_or(captured_outside) AS outside,
                   sum(amount) FILTER (WHERE status IN {_TAKEN}) AS taken,
                   sum(amount_refunded - least(amount_adopted - amount_adopting,
                       greatest(0, amount_unused - {_UNDONE}))) AS refunded
            FROM payment_sessions_leg l WHERE NOT removed GROUP BY 1) legs ON session_id = s.id
        WHERE s.status IN {_PAID} AND (
            whole AND (taken = s.amount OR s.capture = 'manual' AND (taken < s.amount OR outside))
            AND s.status = CASE WHEN refunded = 0 THEN 'COMPLETED'
                                WHEN refunded >= taken THEN 'FULLY_REFUNDED'
                                ELSE 'PARTIALLY_REFUNDED' END) IS NOT TRUE
        """,
    ),
    Check(
        Promise.ALL_OR_NOTHING,
        "is {}, but is not giving back {}, which is {}",
        """
        SELECT s.id, s.status, l.id, l.status
        FROM payment_sessions_session s JOIN payment_sessions_leg l ON l.session_id = s.id
        WHERE NOT l.removed AND s.status IN ('ROLLING_BACK', 'FAILED', 'EXPIRED', 'CANCELED')
           OR l.removed AND l.awaiting = ''
              AND l.status NOT IN ('FAILED', 'RELEASING', 'RELEASED', 'CANCELING', 'CANCELED')
        """,
    ),
    Check(
        Promise.ALL_OR_NOTHING,
        "shows {} to return, but its legs have {} to give back",
        f"""
        SELECT s.id, s.amount_to_return, coalesce(owed, 0)
        FROM payment_sessions_session s LEFT JOIN (
            SELECT session_id, sum(amount_releasing + CASE
                WHEN removed THEN greatest(0, {_KEPT}) ELSE {_UNUSED_OWED} END) AS owed
            FROM payment_sessions_leg l
            WHERE removed AND status NOT IN ('FAILED', 'RELEASED')
               OR amount_unused > 0 OR amount_releasing > 0
            GROUP BY 1) legs ON session_id = s.id
        WHERE s.amount_to_return <> coalesce(owed, 0)
        """,
    ),
    Check(
        Promise.ALL_OR_NOTHING,
        "is {} for {}, but by its provider's answers it has taken {} and has {} hold open",
        f"""
        SELECT l.id, l.status, l.amount, coalesce(net, 0), coalesce(holds, 0)
        FROM payment_sessions_leg l JOIN payment_sessions_session s ON s.id = l.session_id
        LEFT JOIN (
            SELECT payload->>'leg' AS leg,
                   -- A debit that was answered for less took what its leg now shows.
                   sum(coalesce(short.amount, (payload->>'amount')::bigint) * CASE
                       WHEN action IN ('DEBIT_GIFT', 'CAPTURE_PSP') THEN 1
                       WHEN action IN ('CANCEL_GIFT', 'REFUND') THEN -1 END)::bigint AS net,
                   (bool_or(action = 'AUTHORIZE_PSP')
                    AND NOT bool_or(action IN ('CAPTURE_PSP', 'RELEASE_HOLD')
                                    AND NOT payload ? 'final'))::int AS holds
            FROM outbox_entry LEFT JOIN payment_sessions_leg short
              ON short.id = payload->>'leg' AND short.failure_code = 'amount_mismatch'
             AND action = 'DEBIT_GIFT'
            WHERE outcome = 'succeeded' GROUP BY 1) answers ON leg = l.id
        LEFT JOIN (
            -- Outside refunds and store credit went back with no call of ours.
            SELECT leg_id, sum(p.amount)::bigint AS adopted FROM payment_sessions_refundpart p
            JOIN payment_sessions_refund r ON r.id = p.refund_id
            WHERE (adopted_from IS NOT NULL OR r.destination <> 'original')
              AND p.status = 'SUCCEEDED'
            GROUP BY 1) outside ON leg_id = l.id
        WHERE {unpurged("s.created_at", "entries")} AND (
            coalesce(net, 0) + {_TOOK_WITH_NO_CALL} - coalesce(adopted, 0)
            <> CASE WHEN {_HAS_PAID} THEN {_TOOK} - l.amount_refunded - {_UNDONE} ELSE 0 END
            OR l.status <> 'RELEASING' AND NOT l.captured_outside AND NOT l.captured_at_once
               AND l.failure_code IS DISTINCT FROM 'hold_expired'
               AND coalesce(holds, 0) <> (l.status = 'HELD' OR l.amount_releasing > 0)::int
               -- Its release was refused, and the provider then showed that the hold had ended.
               AND NOT EXISTS (
                 SELECT FROM {whole("outbox_entry")}
                 WHERE subject = s.id AND state = 'REPLACED'
                 AND action = 'RELEASE_HOLD' AND (payload->>'captured_before')::bigint > 0)
               -- A leg that had failed already keeps its code when its hold ends at the provider.
               AND NOT EXISTS (
                 SELECT FROM {whole("events_transition")} t
                 WHERE t.subject = s.id AND t.object_id = l.id AND t.reason = 'hold_expired'))
        """,
    ),
    Check(
        Promise.AT_MAX_ONCE,
        "counts {} refunded and {} pending, but its refunds come to {} and {}",
        """
        SELECT l.id, l.amount_refunded, l.amount_refunding, coalesce(paid, 0), coalesce(pending, 0)
        FROM payment_sessions_leg l LEFT JOIN (
            SELECT leg_id, sum(amount) FILTER (WHERE status = 'SUCCEEDED') AS paid,
                   sum(amount) FILTER (WHERE status = 'PENDING') AS pending
            FROM payment_sessions_refundpart GROUP BY 1) parts ON leg_id = l.id
        WHERE (l.amount_refunded, l.amount_refunding) <> (coalesce(paid, 0), coalesce(pending, 0))
        """,
    ),
    Check(
        Promise.AT_MAX_ONCE,
        "is for {}, but its parts come to {}",
        """
        SELECT r.id, r.amount, coalesce(total, 0) FROM payment_sessions_refund r LEFT JOIN (
            SELECT refund_id, sum(amount) AS total
            FROM payment_sessions_refundpart GROUP BY 1) parts ON refund_id = r.id
        WHERE r.amount <> coalesce(total, 0)
        """,
    ),
    Check(
        Promise.UNKNOWN_IS_NOT_FAILED,
        "is {}, although {} has no final answer",
        f"""
        SELECT l.id, l.status, e.key FROM outbox_entry e
        JOIN payment_sessions_leg l ON l.id = e.payload->>'leg'
        WHERE e.state IN {UNFINISHED_STATES}
          AND e.action IN ('DEBIT_GIFT', 'AUTHORIZE_PSP', 'CAPTURE_PSP')
          AND l.awaiting <> e.action AND l.status <> 'REQUIRES_ACTION'
        """,
    ),
    Check(
        Promise.UNKNOWN_IS_NOT_FAILED,
        "was given up for its fallback, although {} may have reached its provider",
        """
        SELECT l.id, e.key FROM payment_sessions_leg l
        JOIN outbox_entry e ON e.key = 'authorize:' || l.id
        WHERE l.failure_code = 'provider_unavailable' AND e.outcome <> 'declined'
          AND e.first_sent_at IS NOT NULL
          -- Recovery counts every call as sent, even one that the fallback's answer rules out.
          AND NOT EXISTS (SELECT FROM outbox_doubt WHERE subject = l.session_id)
        """,
    ),
    Check(
        Promise.NOTHING_IS_STRANDED,
        "is {}, and waits for a call that is neither queued nor a dead letter",
        f"""
        SELECT l.id, l.status FROM payment_sessions_leg l
        WHERE (l.awaiting <> '' OR l.status IN ('REQUIRES_ACTION', 'RELEASING', 'CANCELING')
               OR l.amount_releasing > 0 OR l.amount_unused > 0 AND {_UNUSED_OWED} > 0)
          AND NOT ({_WAITS_FOR_A_REFUND}) AND NOT EXISTS (
            SELECT FROM outbox_entry e WHERE e.subject = l.session_id
            AND e.payload->>'leg' = l.id AND e.state IN {UNFINISHED_STATES})
        """,
    ),
    Check(
        Promise.NOTHING_IS_STRANDED,
        "is PENDING, and its refund is neither queued nor a dead letter",
        f"""
        SELECT p.id FROM payment_sessions_refundpart p
        WHERE p.status = 'PENDING' AND p.adopted_from IS NULL AND NOT EXISTS (
            SELECT FROM outbox_entry WHERE key = 'refund:' || p.id AND state IN {UNFINISHED_STATES})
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
            WHERE subject = s.id AND action IN {MONEY_ACTIONS} AND state IN {UNFINISHED_STATES})
          AND NOT EXISTS (
            SELECT FROM payment_sessions_leg l WHERE session_id = s.id
            AND (l.awaiting = 'READ_MOVEMENTS' OR {_WAITS_FOR_A_REFUND}))
        """,
    ),
    Check(
        Promise.PROVIDERS_WORD,
        "counts {} disputed and {} refunded outside ({} pending), but records {} and {} ({})",
        """
        SELECT l.id, l.amount_disputed, l.amount_adopted, l.amount_adopting,
               coalesce(held, 0), coalesce(adopted, 0), coalesce(pending, 0)
        FROM payment_sessions_leg l LEFT JOIN (
            SELECT leg_id, sum(amount) AS held FROM payment_sessions_dispute
            WHERE status IN ('OPEN', 'LOST') GROUP BY 1) d ON d.leg_id = l.id
        LEFT JOIN (
            SELECT leg_id, sum(amount) AS adopted,
                   sum(amount) FILTER (WHERE status = 'PENDING') AS pending
            FROM payment_sessions_refundpart
            WHERE adopted_from IS NOT NULL AND status <> 'FAILED' GROUP BY 1) p ON p.leg_id = l.id
        WHERE (l.amount_disputed, l.amount_adopted, l.amount_adopting)
            <> (coalesce(held, 0), coalesce(adopted, 0), coalesce(pending, 0))
        """,
    ),
    Check(
        Promise.PROVIDERS_WORD,
        "shows {} overpaid, but gave back {} more than it was paid",
        f"""
        SELECT s.id, s.amount_overpaid, greatest(0, -kept)
        FROM payment_sessions_session s LEFT JOIN (
            SELECT session_id,
                   sum(CASE WHEN removed THEN least(0, {_KEPT}) ELSE {_KEPT_IF_LIVE} END) AS kept
            FROM payment_sessions_leg l WHERE {_HAS_PAID}
            GROUP BY 1) legs ON session_id = s.id
        WHERE s.amount_overpaid <> greatest(0, -kept)
        """,
    ),
    Check(
        Promise.PROVIDERS_WORD,
        "is an outside refund that is pending, and no read of it is due",
        f"""
        SELECT p.id FROM payment_sessions_refundpart p
        WHERE p.status = 'PENDING' AND p.adopted_from IS NOT NULL AND NOT EXISTS (
            SELECT FROM outbox_entry WHERE key = 'read:' || p.leg_id
            AND (due_at IS NOT NULL OR state IN {UNFINISHED_STATES}))
        """,
    ),
    Check(
        Promise.AT_MAX_ONCE,
        "counts the provider's refund {} {} times",
        """
        SELECT leg_id, provider_reference, count(*) FROM payment_sessions_refundpart
        WHERE status <> 'FAILED' AND provider_reference IS NOT NULL GROUP BY 1, 2
        HAVING count(*) > 1 AND count(adopted_from) > 0
        """,
    ),
    announced("payment_sessions_dispute", {"WON": "dispute.won", "LOST": "dispute.lost"}),
    same_merchant("payment_sessions_dispute", "leg_id", _LEG),
    announced(
        "payment_sessions_session",
        {
            "AUTHORIZED": "session.authorized",
            "COMPLETED": "session.completed",
            "ROLLING_BACK": "session.rollback_started",
            "FAILED": "session.failed",
            "EXPIRED": "session.expired",
            "CANCELED": "session.canceled",
            "PARTIALLY_REFUNDED": "session.partially_refunded",
            "FULLY_REFUNDED": "session.fully_refunded",
        },
    ),
    announced(
        "payment_sessions_refund", {"SUCCEEDED": "refund.succeeded", "FAILED": "refund.failed"}
    ),
    same_merchant(_LEG, "session_id", _SESSION),
    same_merchant(_LEG, "provider_id", "providers_provider"),
    same_merchant("payment_sessions_refund", "session_id", _SESSION),
    same_merchant("payment_sessions_refundpart", "refund_id", "payment_sessions_refund"),
    same_merchant("payment_sessions_refundpart", "leg_id", _LEG),
    same_merchant("outbox_entry", "subject", _SESSION, key="key"),
    same_merchant("events_event", "subject", _SESSION),
    same_merchant("events_transition", "subject", _SESSION, key="object_id"),
    same_merchant(
        "payments_api_idempotencykey", "object_id", _SESSION, only=recent("it.created_at")
    ),
    *capture_audit.CHECKS,
    *wallet_audit.CHECKS,
]

UNFINISHED = [
    """
    SELECT format('In progress: %s %s sessions', count(*), status) FROM payment_sessions_session
    WHERE status IN ('CREATED', 'COLLECTING', 'PROCESSING', 'AUTHORIZED', 'ROLLING_BACK')
    GROUP BY status ORDER BY status
    """,
    """
    SELECT format('In progress: %s sessions are giving back %s (%s minor units)',
                  count(*), sum(amount_to_return), currency)
    FROM payment_sessions_session WHERE owed_since IS NOT NULL AND amount_to_return > 0
    GROUP BY currency ORDER BY currency
    """,
    """
    SELECT format('Overpaid: %s, by %s minor units of %s', id,
                  amount_overpaid - amount_overpaid_closed, currency)
    FROM payment_sessions_session
    WHERE amount_overpaid > 0 AND amount_overpaid > amount_overpaid_closed ORDER BY created_at
    """,
]
