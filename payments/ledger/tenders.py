"""What the built-in `house` provider does: wallets and gift cards as ways to pay a session.

Each operation is one short transaction, which leaves a receipt under its key. Asked again, the
house gives the same answer, a decline included, and moves nothing.
"""

from collections.abc import Callable

from outbox.db import rows, units
from outbox.db.units import Unit
from payments.base import ids
from payments.base.errors import Code, Refusal
from payments.base.failures import Failure
from payments.ledger import accounts, gift_cards, transfers
from payments.ledger.gift_cards import pins, returns
from payments.ledger.models import Account, Kind, Purpose, Receipt, Transfer

Outcome = Transfer | Failure


def once(merchant_id: str, key: str, amount: int, act: Callable[[Unit], Outcome]) -> Receipt:
    """Runs `debit` or `give_back`, unless this key already has its answer."""
    with units.begin("house") as unit:
        unit.lock_name(f"house:{key}")
        if earlier := receipt(merchant_id, key):
            return earlier
        outcome = act(unit)
        made = Receipt(key=key, merchant_id=merchant_id, amount=amount, created_at=unit.now)
        if isinstance(outcome, Transfer):
            made.transfer_id = outcome.id
        else:
            made.failure = outcome
        return unit.add(made)


def receipt(merchant_id: str, key: str, *, lock: bool = False) -> Receipt | None:
    return rows.first(Receipt, lock=lock, key=key, merchant_id=merchant_id)


def wallet(merchant_id: str, token: str) -> Account | Failure:
    found = rows.first(Account, id=ids.clean(token), merchant_id=merchant_id, kind=Kind.WALLET)
    return found if found and found.status != Account.Status.CLOSED else Failure.INVALID_TOKEN


def gift_card(unit: Unit, merchant_id: str, code: str, pin: str | None) -> Account | Failure:
    """Locks the card, so one that is being disabled either pays before that, or not at all."""
    card = gift_cards.find(merchant_id, code, lock=True)
    if card is None or not pins.check(unit, unit.track(card), pin):
        return Failure.INVALID_TOKEN
    return card.decline_reason or card.account


def gift_card_without_pin(merchant_id: str, code: str) -> Account | Failure:
    """For a balance. With no guess to count, it needs no lock."""
    card = gift_cards.find(merchant_id, code)
    if card is None or card.has_pin:
        return Failure.INVALID_TOKEN
    return card.decline_reason or card.account


def debit(unit: Unit, payer: Account | Failure, amount: int, currency: str, source: str) -> Outcome:
    if isinstance(payer, Failure):
        return payer
    if payer.currency != currency:
        return Failure.CURRENCY_MISMATCH
    sales = accounts.house_account(unit, payer.merchant_id, Kind.SALES, currency)
    try:
        (paid,) = transfers.pay(unit, payer, [transfers.Move(sales, amount)], source=source)
    except Refusal as refusal:
        overflow = refusal.code == Code.INVALID_REQUEST
        return Failure.AMOUNT_TOO_LARGE if overflow else Failure(refusal.code)
    if payer.kind == Kind.GIFT_CARD and (card := returns.card_that_paid(paid)):
        unit.track(card).version += 1  # It shows the balance.
    return paid


def give_back(
    unit: Unit, merchant_id: str, debit_key: str, amount: int, purpose: Purpose
) -> Outcome:
    """Undoes or refunds a debit, even to a frozen wallet or a disabled card."""
    taken = receipt(merchant_id, debit_key, lock=True)
    if taken is None or taken.transfer is None or taken.given_back + amount > taken.amount:
        return Failure.DECLINED
    unit.track(taken).given_back += amount
    if card := returns.card_that_paid(taken.transfer):
        return returns.give_back(unit, card.id, taken.transfer, amount, purpose)
    return transfers.give_back(unit, taken.transfer, amount, purpose)
