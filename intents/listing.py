"""Pages through the intents in which an account is either the payer or the payee."""

from typing import Any

from django.db.models import Q, QuerySet

from intents.models import Intent


class EitherSide:
    """As much of a queryset as paging uses.

    Given an OR, PostgreSQL would sort all of a busy account's intents for every page. Here each
    side reads one page from its own index, and only those are merged.
    """

    def __init__(self, *sides: QuerySet[Intent]) -> None:
        self._sides = sides

    def filter(self, *conditions: Q, account: str | None = None, **where: Any) -> "EitherSide":
        sides = [side.filter(*conditions, **where) for side in self._sides]
        if account:
            (both,) = sides
            sides = [both.filter(from_account=account), both.filter(to_account=account)]
        return EitherSide(*sides)

    def order_by(self, *ordering: str) -> "EitherSide":
        return EitherSide(*(side.order_by(*ordering) for side in self._sides))

    def __getitem__(self, page: slice) -> Any:
        first, *others = self._sides
        if not others:
            return first[page]
        merged = first[: page.stop].union(*(side[: page.stop] for side in others), all=True)
        return merged.order_by(*first.query.order_by)[page]
