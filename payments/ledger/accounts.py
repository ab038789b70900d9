"""Opens wallets, changes them, and finds the accounts that a payment names."""

from collections.abc import Mapping

from outbox.db import rows
from outbox.db.units import Unit
from payments.base.errors import Code, Refusal, invalid, not_found
from payments.events import history
from payments.ledger.models import Account, Kind


def create(
    unit: Unit, merchant_id: str, *, owner: str, currency: str, tier: str = "standard"
) -> Account:
    name = {"merchant_id": merchant_id, "kind": Kind.WALLET, "owner": owner, "currency": currency}
    unit.lock_name(f"account:{merchant_id}:{currency}:{owner}")
    if twin := rows.first(Account, **name):
        detail = f"This owner already has an account in {currency}."
        raise Refusal(Code.ALREADY_EXISTS, detail, field="owner", account=twin.id)
    account = Account(**name, tier=tier, created_at=unit.now)
    history.create(unit, account)
    return account


def change(
    unit: Unit,
    merchant_id: str,
    account_id: str,
    *,
    tier: str | None = None,
    status: str | None = None,
    reason: str = "",
) -> Account:
    """Moves a wallet to another tier, freezes it or unfreezes it."""
    for account in unit.lock(Account, id=account_id, merchant_id=merchant_id, kind=Kind.WALLET):
        account.tier = tier or account.tier
        if status and status != account.status:
            step = account.freeze if status == Account.Status.FROZEN else account.unfreeze
            history.transition(unit, step, reason=reason)
        return account
    raise not_found("account")


def wallets(merchant_id: str, currency: str, named: Mapping[str, str]) -> dict[str, Account]:
    """The wallets that a request's fields name, by id. It refuses any that cannot take part."""
    found = rows.by_id(Account, named.values())
    for field, account_id in named.items():
        account = found.get(account_id)
        if account is None or (account.merchant_id, account.kind) != (merchant_id, Kind.WALLET):
            raise not_found("account", field=field)
        if account.currency != currency:
            raise invalid(field, f"This account is in {account.currency}, not {currency}.")
    return found


def house_account(unit: Unit, merchant_id: str, kind: Kind, currency: str) -> Account:
    """The merchant's funding or sales account, opened when it is first needed.

    Call it before locking a payer: it waits for any other unit that is opening the same account.
    """
    name = {"merchant_id": merchant_id, "kind": kind, "owner": "", "currency": currency}
    return (
        rows.first(Account, **name)
        or (Account.objects.get_or_create(**name, defaults={"created_at": unit.now})[0])
    )
