"""Money that comes back from a payment goes where the shopper can spend it."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q, Sum

from outbox.db import rows
from outbox.db.units import Unit
from payments.ledger import transfers
from payments.ledger.gift_cards import changes, expiry
from payments.ledger.models import GiftCard, GiftCardChange, LedgerEntry, Purpose, Transfer


class Debt(NamedTuple):
    """Money of one session's that came back to a disabled card, and is still owed."""

    session_id: str
    card: GiftCard
    amount: int


def card_that_paid(debit: Transfer) -> GiftCard | None:
    """None if a wallet did."""
    return rows.first(GiftCard, account_id=debit.from_account_id)


def dead_end(debit_id: str | None) -> GiftCard | None:
    """The disabled card on which money that came back from this transfer would end up, if any."""
    debit = rows.first(Transfer, id=debit_id)
    card = card_that_paid(debit) if debit else None
    while card and card.replaced_by_id:
        card = rows.first(GiftCard, id=card.replaced_by_id)
    return card if card and card.status == GiftCard.Status.DISABLED else None


def predecessors(card_ids: Collection[str]) -> set[str]:
    """The cards that these replaced directly."""
    replaced = GiftCardChange.objects.filter(source__in=card_ids, type=GiftCardChange.Type.REPLACED)
    return set(replaced.values_list("card_id", flat=True))


def may_come_back(card: GiftCard) -> int:
    """What it and the cards that it replaced have paid, and not got back."""
    line = earlier = {card.id}
    while earlier := predecessors(earlier):
        line = line | earlier
    entries = LedgerEntry.objects.filter(
        Q(purpose=Purpose.PAYMENT, amount__lt=0) | Q(purpose__in=[Purpose.UNDO, Purpose.REFUND]),
        account__in=GiftCard.objects.filter(id__in=line).values("account"),
    )
    return -int(entries.aggregate(net=Sum("amount", default=0))["net"])


def give_back(unit: Unit, card_id: str, debit: Transfer, amount: int, purpose: Purpose) -> Transfer:
    """Nothing refuses it. On a disabled card it is owed, until a replacement takes it over."""
    card = _lock_latest(unit, card_id)
    transfer = transfers.give_back(unit, debit, amount, purpose, payee_id=card.account_id)
    types, cause = GiftCardChange.Type, debit.source
    if card.status == GiftCard.Status.DISABLED:
        card.amount_owed += amount
        changes.record(unit, card, types.OWED, amount=amount, source=cause)
    elif (later := expiry.after_a_return(card, unit.now)) != card.expires_at:
        changes.record(unit, card, types.EXTENDED, amount=amount, source=cause, expires_at=later)
    else:
        card.version += 1  # It shows the balance.
    return transfer


def debts(session_ids: Collection[str] | None = None) -> list[Debt]:
    """Of these sessions, or of all. What was unloaded from a card has paid its oldest debts."""
    came_back = GiftCardChange.objects.filter(
        type=GiftCardChange.Type.OWED, card__amount_owed__gt=0
    )
    if session_ids is not None:
        came_back = came_back.filter(
            card__in=came_back.filter(source__in=session_ids).values("card")
        )
    newer, owed = Counter[GiftCard](), Counter[tuple[str, GiftCard]]()
    for change in came_back.select_related("card").order_by("-id"):
        card, amount = change.card, change.amount or 0
        owed[change.source or "", card] += max(0, min(amount, card.amount_owed - newer[card]))
        newer[card] += amount
    found = [Debt(*key, amount) for key, amount in owed.items() if amount]
    return [debt for debt in found if session_ids is None or debt.session_id in session_ids]


def totals_owed() -> Counter[str]:
    """By currency."""
    owing = GiftCard.objects.filter(amount_owed__gt=0).values_list("currency")
    return Counter(dict(owing.annotate(total=Sum("amount_owed"))))


def _lock_latest(unit: Unit, card_id: str) -> GiftCard:
    """Without the lock, a replacement could read the balance just before this money lands."""
    card = unit.lock_one(GiftCard, card_id)
    while card.replaced_by_id:
        card = unit.lock_one(GiftCard, card.replaced_by_id)
    return card
