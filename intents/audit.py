"""An intent has moved or reserved exactly what its status says, and none is left waiting."""

from payments.base.audit import CHANGED_TABLE, Check, Extract, Promise, announced, same_merchant

_INTENT = "intents_intent"
_HOLDING = "('AUTHORIZED', 'SETTLING', 'MANUAL_REVIEW')"
_PAYEES_FEE = "(t.purpose = 'fee' AND t.from_account_id = i.to_account_id)"

CHILDREN = [(_INTENT, "original_id")]
EXTRACTS = [Extract(_INTENT, "id", f"SELECT id FROM {CHANGED_TABLE} WHERE left(id, 4) <> 'ses_'")]

CHECKS = [
    Check(
        Promise.NOTHING_IS_STRANDED,
        "reserves {} for {}, which is not a live intent",
        f"""
        SELECT t.id, t.amount, t.source FROM ledger_transfer t WHERE t.status = 'RESERVED'
        AND left(t.source, 4) <> 'ref_' -- A session's refund has a check of its own.
        AND NOT EXISTS (SELECT FROM intents_intent WHERE id = t.source AND status IN {_HOLDING})
        """,
    ),
    Check(
        Promise.BOOKS_BALANCE,
        "is {} for {} with its fees, but has {} posted, {} reserved and {} returned",
        f"""
        SELECT i.id, i.status, i.amount + i.pre_fee, posted, reserved, returned
        FROM intents_intent i LEFT JOIN (
            SELECT source,
                   sum(t.amount) FILTER (WHERE t.status = 'POSTED' AND purpose <> 'return') AS p,
                   sum(t.amount) FILTER (WHERE t.status = 'RESERVED') AS r,
                   sum(t.amount) FILTER (WHERE purpose = 'return') AS b
            FROM ledger_transfer t JOIN intents_intent i ON i.id = t.source
            WHERE {_PAYEES_FEE} IS NOT TRUE GROUP BY 1) t ON t.source = i.id,
        LATERAL (SELECT coalesce(p, 0), coalesce(r, 0), coalesce(b, 0))
            sums(posted, reserved, returned)
        WHERE i.original_id IS NULL AND (posted, reserved, returned) <> (
            (i.amount + i.pre_fee) * (i.status = 'SETTLED')::int,
            (i.amount + i.pre_fee) * (i.status IN {_HOLDING})::int,
            (i.amount - i.post_fee) * (i.returned_at IS NOT NULL)::int)
        """,
    ),
    Check(
        Promise.BOOKS_BALANCE,
        "should have changed the balance of {} by {}, but changed it by {}",
        """
        SELECT source, account_id, sum(due), sum(entered) FROM (
            SELECT i.id AS source, account_id, due, 0 AS entered FROM intents_intent i, LATERAL (
                VALUES (i.from_account_id::text, -i.amount - i.pre_fee),
                       (i.to_account_id, i.amount - i.post_fee)
                UNION ALL SELECT account, amount
                FROM jsonb_to_recordset(i.fees) fee(account text, amount bigint)
            ) party(account_id, due)
            WHERE i.status = 'SETTLED' AND account_id IS NOT NULL
            UNION ALL
            SELECT e.source, e.account_id, 0, e.amount FROM ledger_entry e
            JOIN intents_intent i ON i.id = e.source AND i.status = 'SETTLED'
            JOIN ledger_account a ON a.id = e.account_id AND a.kind = 'WALLET'
            WHERE e.purpose <> 'return') changes
        GROUP BY 1, 2 HAVING sum(due) <> sum(entered)
        """,
    ),
    Check(
        Promise.AT_MAX_ONCE,
        "has {} refunded and fees of {}, but its refunds come to {} and gave back fees of {}",
        """
        SELECT i.id, i.amount_refunded, i.pre_fee + i.post_fee, coalesce(r.amount, 0),
               coalesce(r.fees, 0)
        FROM intents_intent i LEFT JOIN (
            SELECT original_id AS id, sum(amount) AS amount, -sum(pre_fee + post_fee) AS fees
            FROM intents_intent WHERE original_id IS NOT NULL GROUP BY 1) r USING (id)
        WHERE i.amount_refunded <> coalesce(r.amount, 0) OR r.fees > i.pre_fee + i.post_fee
        """,
    ),
    Check(
        Promise.BOOKS_BALANCE,
        "is a refund of {}, which was not a settled payment the other way",
        """
        SELECT r.id, r.original_id FROM intents_intent r
        LEFT JOIN intents_intent o ON o.id = r.original_id
        WHERE r.channel = 'REFUND' AND (o.status, o.from_account_id, o.to_account_id)
            IS DISTINCT FROM ('SETTLED', r.to_account_id, r.from_account_id)
        """,
    ),
    Check(
        Promise.NOTHING_IS_STRANDED,
        "is {}, and its payout is neither queued nor a dead letter",
        f"""
        SELECT i.id, i.status FROM intents_intent i
        WHERE i.status IN {_HOLDING} AND i.channel <> 'HOLD'
        AND i.review_reason IS DISTINCT FROM 'limit' AND NOT EXISTS (
            SELECT FROM outbox_entry
            WHERE subject = i.id AND action = 'PAYOUT' AND state IN ('LIVE', 'DEAD'))
        """,
    ),
    Check(
        Promise.UNKNOWN_IS_NOT_FAILED,
        "is {}, but its provider's answer is {}",
        """
        SELECT i.id, i.status, coalesce(nullif(e.outcome, ''), 'unknown')
        FROM intents_intent i JOIN outbox_entry e ON e.subject = i.id AND e.action = 'PAYOUT'
        WHERE i.status IN ('SETTLED', 'FAILED') AND e.outcome <> CASE
            WHEN i.status = 'SETTLED' AND i.returned_at IS NULL THEN 'succeeded' ELSE 'declined' END
        """,
    ),
    announced(
        _INTENT,
        {
            "SETTLED": "intent.settled",
            "FAILED": "intent.failed",
            "CANCELED": "intent.canceled",
            "EXPIRED": "intent.expired",
            "MANUAL_REVIEW": "intent.review_required",
        },
    ),
    same_merchant(_INTENT, "from_account_id", "ledger_account"),
    same_merchant(_INTENT, "to_account_id", "ledger_account"),
    same_merchant(_INTENT, "provider_id", "providers_provider"),
    same_merchant("intents_feerule", "to_account_id", "ledger_account"),
    same_merchant("outbox_entry", "subject", _INTENT, key="key"),
    same_merchant("events_event", "subject", _INTENT),
]

UNFINISHED = [
    """
    SELECT format('In progress: %s %s intents', count(*), status) FROM intents_intent
    WHERE status IN ('CREATED', 'AUTHORIZED', 'SETTLING') GROUP BY status ORDER BY status
    """,
    """
    SELECT format('In review: %s (%s)', id, review_reason) FROM intents_intent
    WHERE status = 'MANUAL_REVIEW' ORDER BY created_at
    """,
]
