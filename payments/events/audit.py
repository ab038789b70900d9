"""Every change of status has its history row, and no feed has a gap."""

from payments.base.audit import Check, Extract, Promise, recent

# Every table whose rows have a `status` that `history.transition` changes.
_WITH_HISTORY = (
    "payment_sessions_session",
    "payment_sessions_leg",
    "payment_sessions_capture",
    "payment_sessions_refund",
    "payment_sessions_refundpart",
    "payment_sessions_dispute",
    "intents_intent",
)
# These too, but they have no extracts: an audit of a period sees old ones without their history.
_WHOLE_WITH_HISTORY = ("ledger_account WHERE kind = 'WALLET'", "ledger_giftcard")
_STATUSES = " UNION ALL ".join(
    [f"SELECT id, status, true AS in_period FROM {table}" for table in _WITH_HISTORY]
    + [f"SELECT id, status, {recent('created_at')} FROM {table}" for table in _WHOLE_WITH_HISTORY]
)

CHANGED = [f"SELECT subject FROM events_transition WHERE {recent('created_at')}"]
EXTRACTS = [
    Extract("events_transition", "subject"),
    Extract("events_event", "subject"),
]

CHECKS = [
    # Two questions in one, since sorting the history is most of the work of either.
    Check(
        Promise.RECORD_IS_WHOLE,
        "{}",
        f"""
        WITH steps AS (
            SELECT object_id, source, target, before, is_last FROM (
                SELECT object_id, source, target, lag(target) OVER history AS before,
                       lead(false, 1, true) OVER history AS is_last
                FROM events_transition WINDOW history AS (PARTITION BY object_id ORDER BY id)) steps
            WHERE is_last OR source IS DISTINCT FROM before)
        SELECT id, format('is %s, but its history ends at %s', status, coalesce(target, 'nothing'))
        FROM ({_STATUSES}) it LEFT JOIN steps ON object_id = id AND is_last
        WHERE target IS DISTINCT FROM status AND (in_period OR target IS NOT NULL)
        UNION ALL
        SELECT object_id, format('has a gap in its history, between %s and %s',
                                 coalesce(before, 'its creation'), coalesce(source, 'its creation'))
        FROM steps WHERE source IS DISTINCT FROM before
        """,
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
        whole_tables=True,
    ),
]
