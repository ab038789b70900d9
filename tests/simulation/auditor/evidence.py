from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

PAID = ("COMPLETED", "PARTIALLY_REFUNDED", "FULLY_REFUNDED")
ENDED = ("FAILED", "EXPIRED", "CANCELED")
TAKEN = ("CAPTURED", "PARTIALLY_REFUNDED", "REFUNDED")
_ROUNDING = 0.001  # The API shows times to the millisecond.


@dataclass
class Evidence:
    """All that one merchant and its providers saw."""

    orders: dict  # What the merchant asked for and had accepted, by its reference.
    fees: dict  # The rules that it set, by channel.
    cap: int | None  # The most that it lets a wallet hold.
    issued: list  # Its house gift cards, and what it did to them.
    operations: list  # The providers' books.
    chargebacks: list  # The disputes in those books.
    lapses: set  # The references of the holds that their providers list as lapsed.
    sent: set  # The keys of the operations that Paykeel sent, or had to take as sent.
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
    movements: list
    report: list  # The report, for all of the episode.
    feed: list
    top_ups: set  # The legs that Paykeel added itself, as their sessions' histories say.
    fallbacks: set  # Likewise.
    offers: dict  # By session, what a refund of all that is left would give to each leg.
    discrepancies: list  # The reference and the text of each that support still sees.
    erased: dict = field(default_factory=dict)  # Each erased session as it was before, by id.
    moves: list = field(default_factory=list)  # Each checkout that a gift card was asked back from.
    owed: dict = field(default_factory=dict)  # By session, the failed refunds that finance sees.

    def find(self, reference):
        return self._by_reference.get(reference)

    def payments(self, order):
        return [it for it in self._by_order[order] if it.type in ("debit", "authorize")]

    def kept(self, payment):
        """What a payment took, less all that was given back. Disputes are not counted."""
        returned = [back for it in payment.charges for back in it.followed_by("cancel", "refund")]
        return payment.charged - sum(it.amount for it in returned)

    def refunds_of(self, session):
        return self._refunds[session["id"]]

    def events_of(self, object_id):
        return self._events[object_id]

    def tenders(self, session):
        """Each leg that was offered, with its tender."""
        legs = [it for it in session["legs"] if it["id"] not in self.top_ups | self.fallbacks]
        return list(zip(legs, self.orders[session["reference"]]["tenders"], strict=False))

    @cached_property
    def credited(self):
        """By leg, the store credit that the merchant asked for. No provider knows of it."""
        amounts = Counter()
        asked = {}
        for session in self.sessions:
            asked |= self.orders[session["reference"]]["refunds"]
        for refund in self.refunds:
            for part in refund["parts"] if "destination" in asked.get(refund["id"], ()) else ():
                amounts[part["leg"]] += part["amount"]
        return amounts

    @cached_property
    def spent_in_house(self):
        """By token, what wallets and house gift cards paid in sessions, and did not get back."""
        spent = Counter()
        for session in self.sessions:
            offered = self.tenders(session)
            for leg in session["legs"]:
                if leg["provider"] == "house" and leg["status"] in TAKEN:
                    refunded = leg["amount_refunded"] - self.credited[leg["id"]]
                    spent[_tender_of(leg, offered)["token"]] += leg["amount"] - refunded
        return spent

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
        its = [it for it in self._by_order[order] if it.effect in types and it.succeeded_at]
        if by is None:
            return sum(it.amount for it in its if it.status == "succeeded")
        return sum(it.amount for it in its if it.succeeded_at < by + _ROUNDING)

    @cached_property
    def _by_reference(self):
        return {operation.reference: operation for operation in self.operations}

    @cached_property
    def _by_order(self):
        return _grouped(self.operations, lambda it: it.order)

    @cached_property
    def _refunds(self):
        return _grouped(self.refunds, lambda it: it["session"])

    @cached_property
    def _events(self):
        return _grouped(self.feed, lambda it: it["data"]["id"])


def _grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _tender_of(leg, offered):
    """A leg that Paykeel added takes more of a tender that stated no amount."""
    own = [tender for it, tender in offered if it is leg]
    alike = [
        tender
        for it, tender in offered
        if "amount" not in tender and all(it[n] == leg[n] for n in ("type", "provider", "last4"))
    ]
    return (own + alike)[0]
