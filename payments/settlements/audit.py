"""Settlements: each adds up, each line is matched once or shown to finance, and no fee is lost."""

from payments.base.audit import Check, Extract, Promise, recent, recent_day, same_merchant

_SETTLEMENT, _LINE = "settlements_settlement", "settlements_settlementline"
_DIFFERENCE, _MOVEMENT = "settlements_difference", "cashbook_bookedmovement"

CHANGED = [
    f"""
    SELECT session_id FROM {_SETTLEMENT} it JOIN {_LINE} line ON line.settlement_id = it.id
    JOIN {_MOVEMENT} movement ON movement.id = line.movement_id WHERE {recent("it.created_at")}
    """
]
EXTRACTS = [Extract(_LINE, "movement_id", f"SELECT id FROM {_MOVEMENT}")]

CHECKS = [
    Check(
        Promise.BOOKS_BALANCE,
        "has gross, fee and net of {}, but its lines add up to {}",
        f"""
        SELECT id, ARRAY[it.gross, it.fee, it.net], total FROM {_SETTLEMENT} it, LATERAL (
            SELECT ARRAY[sum(gross), sum(fee), sum(net)]::bigint[] total
            FROM {_LINE} WHERE settlement_id = it.id) lines
        WHERE {recent("it.created_at")} AND ARRAY[it.gross, it.fee, it.net] IS DISTINCT FROM total
        """,
        whole_tables=True,
    ),
    Check(
        Promise.BOOKS_BALANCE,
        "was charged {} in fees on {} by its settlements, but the day's total is {}",
        f"""
        SELECT merchant_id, coalesce(charged, 0) || ' ' || currency, day, coalesce(counted, 0)
        FROM (
            SELECT merchant_id, currency, day, sum(cost) charged FROM {_LINE}
            WHERE {recent_day("day")} GROUP BY 1, 2, 3) a
        FULL JOIN (
            SELECT merchant_id, currency, day, sum(amount) counted FROM cashbook_daytotal
            WHERE kind = 'fee' AND {recent_day("day")}
            GROUP BY 1, 2, 3) b USING (merchant_id, currency, day)
        WHERE coalesce(charged, 0) <> coalesce(counted, 0)
        """,
        whole_tables=True,
    ),
    Check(
        Promise.BOOKS_BALANCE,
        "does not have the settlement and the fee of its line, which is {}",
        f"""
        SELECT it.id, coalesce(line.id, 'missing')
        FROM {_MOVEMENT} it LEFT JOIN {_LINE} line ON line.movement_id = it.id
        WHERE (it.settlement_id, it.fee, it.fee_currency)
              IS DISTINCT FROM (line.settlement_id, line.fee, line.currency)
           OR line.provider_id <> it.provider_id
        """,
    ),
    Check(
        Promise.PROVIDERS_WORD,
        "has no movement, and was never shown to finance",
        f"""
        SELECT id FROM {_LINE} line WHERE movement_id IS NULL AND type <> 'fee'
        AND NOT EXISTS (SELECT FROM {_DIFFERENCE} WHERE line_id = line.id)
        """,
        whole_tables=True,
    ),
    Check(
        Promise.PROVIDERS_WORD,
        "is {}, which its differences contradict",
        f"""
        SELECT id, status FROM {_SETTLEMENT} it WHERE (status = 'DIFFERENT') <> EXISTS (
            SELECT FROM {_DIFFERENCE} WHERE settlement_id = it.id AND closed_at IS NULL)
        """,
    ),
    same_merchant(_SETTLEMENT, "provider_id", "providers_provider"),
    same_merchant(_LINE, "settlement_id", _SETTLEMENT, only=recent_day("it.day"))._replace(
        whole_tables=True
    ),
    same_merchant(_LINE, "movement_id", _MOVEMENT),
]
