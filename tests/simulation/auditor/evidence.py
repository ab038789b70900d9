from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

_ROUNDING = 0.001  # The API shows times to the millisecond.


@dataclass
class Evidence:
    """All that one merchant and its providers saw."""

    orders: dict  # What the merchant asked for and had accepted, by its reference.
    fees: dict  # The rules that it set, by channel.
    issued: list  # Its house gift cards, as they were issued.
    operations: list  # The providers' books.
    chargebacks: list  # The disputes in those books.
    lapses: set  # The references of the holds that their providers list as lapsed.
    looked_up: set  # The keys that providers were asked about, whether or not they had arrived.
    nonsense: list  # The references of the movements that will never make sense.
    unreported: set  # The references of the failed outside refunds that nobody could report.
    told: list  # Every version of every object that reached the merchant.
    deliveries: list  # The receiver's log.
    discarded: set  # The events that support chose not to deliver.
    complaints: list  # What any party saw to be wrong at the time.
    # What the API lists at the end.
    sessions: list
    refunds: list
    disputes: list
    intents: list
    accounts: list
    gift_cards: list
    feed: list
    top_ups: set  # The legs that Paykeel added itself, as their sessions' histories say.
    offers: dict  # By session, what a refund of all that is left would give to each leg.
    discrepancies: list  # The reference and the text of each that support still sees.

    def find(self, reference):
        return self._by_reference.get(reference)

    def payments(self, order):
        return [it for it in self._by_order[order] if it.type in ("debit", "authorize")]

    def kept(self, payment):
        """What a payment took, less all that was given back. Disputes are not counted."""
        takings = payment.followed_by("capture")
        if payment.type == "debit" and payment.status == "succeeded":
            takings = [payment]
        returned = [back for it in takings for back in it.followed_by("cancel", "refund")]
        return sum(it.amount for it in takings) - sum(it.amount for it in returned)

    def withheld(self, payment):
        return sum(it.withheld for it in self.chargebacks if it.payment is payment)

    def most_withheld(self, order, *, by):
        """The most that each of an order's disputes had held `by` a time, added up."""
        its = [it for it in self.chargebacks if it.payment.order == order]
        return sum(max(n * (at < by + _ROUNDING) for at, n in it.history) for it in its)

    @cached_property
    def touched(self):
        """The payments to which something happened outside Paykeel."""
        outside = [it for it in self.operations if it.outside]
        return {it.payment for it in (*outside, *self.chargebacks)}

    def performed(self, order, *types, by=None):
        """The sum of an order's operations that stand now, or that had succeeded `by` a time."""
        its = [it for it in self._by_order[order] if it.type in types and it.succeeded_at]
        if by is None:
            return sum(it.amount for it in its if it.status == "succeeded")
        return sum(it.amount for it in its if it.succeeded_at < by + _ROUNDING)

    @cached_property
    def _by_reference(self):
        return {operation.reference: operation for operation in self.operations}

    @cached_property
    def _by_order(self):
        orders = defaultdict(list)
        for operation in self.operations:
            orders[operation.order].append(operation)
        return orders
