"""Every change of status has its history row and its event."""

from config.ops.audit.promises import Check, Promise, announced, history_matches

CHECKS = [
    history_matches("payment_sessions_session"),
    history_matches("payment_sessions_leg"),
    history_matches("payment_sessions_refund"),
    history_matches("payment_sessions_refundpart"),
    Check(
        Promise.RECORD_IS_WHOLE,
        "has a gap in its history, between {} and {}",
        """
        SELECT object_id, coalesce(before, 'its creation'), coalesce(source, 'its creation') FROM (
            SELECT object_id, source, lag(target) OVER (PARTITION BY object_id ORDER BY id) before
            FROM events_transition) steps
        WHERE source IS DISTINCT FROM before
        """,
    ),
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
    Check(
        Promise.RECORD_IS_WHOLE,
        "has {} events in its feed, which should have {}",
        """
        SELECT f.merchant_id, coalesce(kept, 0), f.last_position - f.purged_through
        FROM events_feed f LEFT JOIN (
            SELECT merchant_id, count(*) AS kept FROM events_event JOIN events_feed
            USING (merchant_id) WHERE position > purged_through GROUP BY 1) e USING (merchant_id)
        WHERE coalesce(kept, 0) <> f.last_position - f.purged_through
        """,
    ),
]
