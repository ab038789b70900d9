"""Fee rules. Every rule of a channel and currency applies, and each pays its own account.

Rules for the payee's tier replace those without a tier.
"""

from collections.abc import Iterable
from typing import Any

from django.utils import timezone

from intents import parties
from intents.models import HOLD, FeeRule, Intent, Status, Timing
from outbox.db import rows
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal, invalid, not_found
from payments.ledger import accounts
from payments.ledger.models import Account

# Each rule adds a transfer and two entries to every payment.
MAX_PER_CHANNEL = 20
_TERMS = ("fixed", "basis_points", "min_fee", "max_fee")


def create(
    unit: Unit, merchant_id: str, *, channel: str, currency: str, to_account: str, **terms: Any
) -> FeeRule:
    """`terms` are `timing`, and any of `tier`, `fixed`, `basis_points`, `min_fee`, `max_fee`."""
    scope = {"merchant_id": merchant_id, "channel": channel, "currency": currency}
    rule = FeeRule(**scope, **terms, to_account_id=to_account, created_at=unit.now)
    if rule.max_fee is not None and (rule.min_fee or 0) > rule.max_fee:
        raise invalid("min_fee", "Must not be above max_fee.")
    if rule.tier and channel == "BANK_TRANSFER":
        raise invalid("tier", "A bank transfer pays no wallet, so its rules cannot have a tier.")
    accounts.wallets(merchant_id, currency, {"to_account": to_account})
    unit.lock_name(f"fees:{merchant_id}")
    if FeeRule.objects.filter(**scope, tier=rule.tier).count() >= MAX_PER_CHANNEL:
        detail = f"A channel has at most {MAX_PER_CHANNEL} rules in one currency, for each tier."
        raise invalid("channel", detail)
    return unit.add(rule)


def delete(unit: Unit, merchant_id: str, rule_id: str) -> FeeRule:
    for rule in unit.lock(FeeRule, id=rule_id, merchant_id=merchant_id):
        FeeRule.objects.filter(id=rule.id).delete()
        return rule
    raise not_found("fee rule")


def require_no_rule(account: Account) -> None:
    """Refuses to close a fee account, since every payment with that fee would then be refused."""
    if rule := rows.first(FeeRule, merchant_id=account.merchant_id, to_account_id=account.id):
        raise Refusal(Code.INVALID_STATE, f"It receives the fees of {rule.id}. Delete that first.")


def require_no_invoice(account: Account) -> None:
    """The same for an open invoice, which keeps its fees after their rule is deleted."""
    unpaid = Intent.objects.filter(
        merchant_id=account.merchant_id, status=Status.CREATED, expires_at__gt=timezone.now()
    )
    if invoice := unpaid.filter(fees__contains=[{"account": account.id}]).first():
        detail = f"It receives a fee of the open invoice {invoice.id}. Cancel that first."
        raise Refusal(Code.INVALID_STATE, detail)


def rules(unit: Unit, merchant_id: str, channel: str, currency: str) -> list[FeeRule]:
    """Those of every tier."""
    return unit.read_once(_read_rules, merchant_id, channel, currency)


def price(unit: Unit, intent: Intent) -> None:
    """Fixes the fees for good, so that an invoice never costs more than it showed."""
    every = rules(unit, intent.merchant_id, intent.channel, intent.currency)
    # All the accounts that the intent may need, in one query.
    named = [intent.from_account_id, intent.to_account_id, *(rule.to_account_id for rule in every)]
    payee = parties.read(unit, intent.merchant_id, named).get(intent.to_account_id or "")
    own = [rule for rule in every if payee and rule.tier == payee.tier]
    general = [rule for rule in every if not rule.tier]
    assign(intent, (_fee(rule, intent) for rule in own or general))


def reprice(hold: Intent) -> None:
    """Gives a hold that is captured in part the fees of its new amount, on the same terms."""
    amount = hold.amount
    assign(hold, (fee | {"amount": FeeRule(**fee["terms"]).fee_on(amount)} for fee in hold.fees))


def assign(intent: Intent, fees: Iterable[dict[str, Any]]) -> None:
    intent.fees = [fee for fee in fees if fee["amount"]]
    intent.pre_fee, intent.post_fee = (
        sum(fee["amount"] for fee in intent.fees if fee["timing"] == timing)
        for timing in (Timing.PRE, Timing.POST)
    )
    if intent.received <= 0:
        raise invalid("amount", f"Fees of {intent.post_fee} would leave the payee nothing.")


def _read_rules(merchant_id: str, channel: str, currency: str) -> list[FeeRule]:
    return rows.select(FeeRule, merchant_id=merchant_id, channel=channel, currency=currency)


def _fee(rule: FeeRule, intent: Intent) -> dict[str, Any]:
    fee: dict[str, Any] = {"rule": rule.id, "timing": rule.timing, "account": rule.to_account_id}
    if intent.channel == HOLD:  # The rule may be deleted before `reprice` needs it.
        fee["terms"] = {name: getattr(rule, name) for name in _TERMS}
    return fee | {"amount": rule.fee_on(intent.amount)}
