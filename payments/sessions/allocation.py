"""Shares a refund between the legs that paid."""

from typing import NamedTuple

from django.db import models

from payments.sessions.models import Leg


class Allocation(models.TextChoices):
    GIFT_FIRST = "gift_first"
    CARD_FIRST = "card_first"
    PROPORTIONAL = "proportional"


class Share(NamedTuple):
    leg: Leg
    amount: int


_GIFT_FIRST: list[str] = [Leg.Type.GIFT_CARD, Leg.Type.WALLET, Leg.Type.CARD]


def share(amount: int, legs: list[Leg], allocation: str) -> list[Share]:
    """The shares add up to `amount`, which is at most what the legs can still refund."""
    if allocation == Allocation.PROPORTIONAL:
        shares = _in_proportion(amount, legs)
    else:
        direction = -1 if allocation == Allocation.CARD_FIRST else 1
        shares = _in_turn(amount, sorted(legs, key=lambda x: direction * _GIFT_FIRST.index(x.type)))
    return [share for share in shares if share.amount]


def _in_turn(amount: int, legs: list[Leg]) -> list[Share]:
    shares = []
    for leg in legs:
        shares.append(Share(leg, min(amount, leg.amount_refundable)))
        amount -= shares[-1].amount
    return shares


def _in_proportion(amount: int, legs: list[Leg]) -> list[Share]:
    """The units left by rounding down go to the legs that it cost the most."""
    total = sum(leg.amount_refundable for leg in legs)
    exact = {leg.id: divmod(amount * leg.amount_refundable, total) for leg in legs}
    spare = amount - sum(whole for whole, _ in exact.values())
    favoured = sorted(exact, key=lambda leg_id: -exact[leg_id][1])[:spare]
    return [Share(leg, exact[leg.id][0] + (leg.id in favoured)) for leg in legs]
