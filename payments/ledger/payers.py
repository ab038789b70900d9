"""Decides, under the payer's lock, whether money may leave an account."""

from zoneinfo import ZoneInfo

from outbox.db.units import Unit
from payments.base.errors import Code, Refusal
from payments.ledger import folding, limits
from payments.ledger.models import Account, Kind, Limit

_ZONE_AND_WHETHER_LIMITED = """
(SELECT time_zone FROM merchants_merchant WHERE id = account.merchant_id),
EXISTS (SELECT FROM ledger_limit
        WHERE (merchant_id, tier, currency) = (account.merchant_id, account.tier, account.currency))
"""


def hold(
    unit: Unit, account_id: str, amount: int, *, allow_review: bool
) -> tuple[Account, Limit | None]:
    """Sets the amount aside, or refuses it. Also returns the limit that asks for a review."""
    payer, (zone, limited) = folding.lock(unit, account_id, also=_ZONE_AND_WHETHER_LIMITED)
    require_active(payer)
    if amount > (available := payer.folded - payer.reserved):
        detail = f"This takes {amount} with its fees, and the account has {available} available."
        raise Refusal(Code.INSUFFICIENT_FUNDS, detail)
    limits.roll_over(payer, unit.now.astimezone(ZoneInfo(zone)).date())
    review = None
    if limited and payer.kind == Kind.WALLET:
        review = limits.check(payer, amount, allow_review=allow_review)
    payer.reserved += amount
    limits.count(payer, amount, payer.spent_on)
    return payer, review


def require_active(payer: Account) -> None:
    if payer.status == Account.Status.FROZEN:
        raise Refusal(Code.ACCOUNT_FROZEN, "The account is frozen: it can receive, but not pay.")
