from payments.base.audit import Check, Promise

_SUMMED = """
WITH summed AS (SELECT merchant_id, max(summed_until) AS until FROM reports_day GROUP BY 1)
"""

CHECKS = [
    Check(
        Promise.BOOKS_BALANCE,
        "has daily totals of {} {} that are {} more than their lines",
        f"""{_SUMMED}
        SELECT merchant_id, currency, what, sum(amount) FROM (
            SELECT merchant_id, currency, replace(liability, 'expired_', '') AS what, amount
            FROM reports_dailytotal
            UNION ALL
            SELECT e.merchant_id, e.currency, lower(a.kind) || 's', -sum(e.amount)
            FROM ledger_entry e JOIN summed USING (merchant_id)
            JOIN ledger_account a ON a.id = e.account_id AND a.kind IN ('WALLET', 'GIFT_CARD')
            WHERE e.created_at < until GROUP BY 1, 2, a.kind
            UNION ALL
            SELECT merchant_id, currency, 'owed_to_shoppers', -sum(amount)
            FROM reports_owedchange JOIN summed USING (merchant_id) WHERE created_at < until
            GROUP BY 1, 2) sums
        GROUP BY 1, 2, 3 HAVING sum(amount) <> 0
        """,
        whole_tables=True,
    ),
]
