from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from payments.events.models import Transition

_ROUNDING = 0.001  # The API shows times to the millisecond.


@dataclass
class Evidence:
    """All that one merchant and its providers saw."""

    orders: dict  # What the merchant asked for and had accepted, by its reference.
    fees: dict  # The rules that it set, by channel.
    issued: list  # Its house gift cards, as they were issued.
    operations: list  # The providers' books.
    told: list  # Every version of every object that reached the merchant.
    deliveries: list  # The receiver's log.
    discarded: set  # The events that support chose not to deliver.
    complaints: list  # What any party saw to be wrong at the time.
    # What the API lists at the end.
    sessions: list
    refunds: list
    intents: list
    accounts: list
    gift_cards: list
    feed: list

    def performed(self, order, *types, by=None):
        """The sum of an order's operations that stand now, or that had succeeded `by` a time."""
        its = [it for it in self._by_order[order] if it.type in types and it.succeeded_at]
        if by is None:
            return sum(it.amount for it in its if it.status == "succeeded")
        return sum(it.amount for it in its if it.succeeded_at < by + _ROUNDING)

    @cached_property
    def top_ups(self):
        """The legs that Paykeel added itself, which the merchant finds in a session's history."""
        return set(Transition.objects.filter(reason="top_up").values_list("object_id", flat=True))

    @cached_property
    def _by_order(self):
        orders = defaultdict(list)
        for operation in self.operations:
            orders[operation.order].append(operation)
        return orders
