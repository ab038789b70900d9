"""The book says of every leg what the leg says itself, and its totals are those of its lines."""

from payments.base.audit import Check, Extract, Promise, recent, recent_day, same_merchant

_BOOK = "cashbook_bookedmovement"
_KEY = "merchant_id, currency, day, tender, provider_name, kind"


def _sum_of(column: str) -> str:
    amounts = f"SELECT (it->>'amount')::bigint AS amount FROM jsonb_array_elements({column}) it"
    return f"(SELECT coalesce(sum(amount), 0) FROM ({amounts}) amounts)"


CHANGED = [f"SELECT session_id FROM {_BOOK} WHERE {recent('created_at')}"]
EXTRACTS = [Extract(_BOOK, "session_id")]

CHECKS = [
    Check(
        Promise.BOOKS_BALANCE,
        "has {} {}, but its movements come to {}",
        f"""
        SELECT l.id, what, amount.own, amount.booked FROM payment_sessions_leg l LEFT JOIN (
            SELECT leg_id,
                sum(amount) FILTER (WHERE type = 'payment') AS taken,
                -sum(amount) FILTER (WHERE type = 'undo') AS undone,
                -sum(amount) FILTER (WHERE type LIKE 'refund%') AS refunded,
                -sum(amount) FILTER (WHERE type LIKE 'dispute%') AS disputed
            FROM {_BOOK} GROUP BY 1) book ON leg_id = l.id,
        LATERAL (SELECT l.status IN ('CAPTURED', 'PARTIALLY_REFUNDED', 'REFUNDED', 'CANCELING')
            OR l.status = 'CANCELED'
               AND (l.recorded_undos IS NOT NULL OR l.provider_reference IS NOT NULL) AS paid) it,
        LATERAL (VALUES
            ('taken', coalesce(taken, 0), CASE
                WHEN l.recorded_captures IS NOT NULL THEN {_sum_of("l.recorded_captures")}
                WHEN paid THEN l.amount + l.amount_unused ELSE 0 END),
            ('undone', coalesce(undone, 0), CASE
                WHEN l.recorded_undos IS NOT NULL THEN {_sum_of("l.recorded_undos")}
                WHEN paid AND l.status = 'CANCELED' THEN l.amount ELSE 0 END),
            ('refunded', coalesce(refunded, 0), l.amount_refunded),
            ('disputed', coalesce(disputed, 0), l.amount_disputed)) amount(what, booked, own)
        WHERE amount.own <> amount.booked AND NOT EXISTS (
            SELECT FROM cashbook_unbookedsession WHERE session_id = l.session_id)
        """,
    ),
    Check(
        Promise.BOOKS_BALANCE,
        "has a stored total for {} in {} on {} that is {} away from its movements",
        f"""
        SELECT merchant_id, kind, currency, day, sum(amount) FROM (
            SELECT {_KEY}, amount FROM cashbook_daytotal WHERE kind <> 'fee'
            UNION ALL
            SELECT merchant_id, currency, day, tender, provider_name, type, -amount
            FROM {_BOOK} JOIN cashbook_cutoff USING (merchant_id)
            WHERE created_at < summed_until AND {recent("created_at", margin="3 days")}
            UNION ALL
            SELECT merchant_id, currency, settled_on, tender, provider_name, 'settled', -amount
            FROM {_BOOK} WHERE settled_on IS NOT NULL) parts
        -- A day is summed once it is over, and in some zones it begins a day before it does here.
        WHERE {recent_day("day")}
        GROUP BY {_KEY} HAVING sum(amount) <> 0
        """,
        whole_tables=True,
    ),
    Check(
        Promise.RECORD_IS_WHOLE,
        "is in {}, a time zone that PostgreSQL does not know, so its movements are dated in UTC",
        """
        SELECT id, time_zone FROM merchants_merchant WHERE CASE WHEN time_zone <> 'UTC'
            THEN lower(time_zone) NOT IN (SELECT lower(name) FROM pg_timezone_names) END
        """,
    ),
    same_merchant(_BOOK, "leg_id", "payment_sessions_leg"),
]

UNFINISHED = [
    """
    SELECT count(*) || ' sessions from an earlier release are not in the movements yet.'
    FROM cashbook_unbookedsession HAVING count(*) > 0
    """
]
