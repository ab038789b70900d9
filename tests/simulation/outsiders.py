"""What a shop's staff and the shoppers' banks do at a provider, without asking Paykeel."""

from dataclasses import dataclass, field

from tests.simulation.world import DAY, HOUR

# A dispute's next status, where None leaves it as it is for good.
_NEXT = {
    "inquiry": ["open", "open", "won", None],
    "open": ["won", "won", "lost", "lost", "open", None],
    "lost": ["won", None, None],
    "won": ["open", None, None, None, None],
}


@dataclass(eq=False)
class Dispute:
    type = "dispute"

    reference: str
    payment: object
    amount: int = 0
    status: str = ""
    history: list = field(default_factory=list)  # When it changed, and what it then withheld.

    @property
    def withheld(self):
        return self.amount if self.status in ("open", "lost") else 0


class Outsiders:
    def __init__(self, provider):
        self.provider, self.world, self.random = provider, provider.world, provider.world.random

    def tempt(self, operation):
        """Plans acts on a payment that has just moved. The soonest race Paykeel's next call."""
        payment, world = operation.payment, self.world
        if payment.is_held(world.now):
            acts = {"staff capture a hold": self._capture, "staff release a hold": self._release}
            self._plan(payment, acts, 0.15, self.random.choice([5, HOUR, 7 * DAY]))
        if operation.effect != "authorize":
            acts = {"staff refund": self._refund, "bank disputes": self._dispute}
            self._plan(payment, acts, 0.12, self.random.choice([5, HOUR, 40 * DAY, None]))

    def _plan(self, payment, acts, rate, longest):
        world = self.world
        for name, act in acts.items():
            if world.fault(f"{name}, or tries to", rate):
                world.later(self._delay(longest), act, payment)
        if self.provider.reports and world.fault("provider lists nonsense", 0.01):
            world.later(self._delay(longest), self.provider.listing.add_nonsense, payment)

    def _delay(self, longest):
        """With no limit, it is so long that the payment's outbox entries may have been purged."""
        return self.world.span(0.01, longest) if longest else self.world.span(20 * DAY, 70 * DAY)

    def _capture(self, hold):
        # A hold's surplus and a capture's shortfall are left alone: finance has those put right.
        held = min(hold.amount, hold.request["amount"])
        room = held - sum(it.request["amount"] for it in hold.charges)
        if self.provider.reports and hold.is_held(self.world.now) and room > 0:
            amount = self._all_or_part(room)
            keeps = hold.multi_capture and amount < room and self.world.chance(0.5)
            self._act("capture", hold, amount, final=not keeps)

    def _release(self, hold):
        if self.provider.reports and hold.is_held(self.world.now):
            self._act("release", hold, hold.left())

    def _refund(self, payment):
        charge = self.random.choice(payment.charges or [None])
        if charge and (left := charge.left()) > 0:
            # Often the very amount that Paykeel is refunding, so that only a key tells them apart.
            ours = [it.amount for it in charge.followers if it.amount <= left]
            amount = self.random.choice([self._all_or_part(left), *ours[-1:]])
            self._act("refund", charge, amount)
            if self.world.chance(0.25):
                self.world.later(self.world.span(0.01, DAY), self._refund, payment)

    def _dispute(self, payment):
        if payment.charges:
            disputes = self.provider.disputes
            dispute = Dispute(f"{self.provider.name}-dispute-{len(disputes)}", payment)
            disputes.append(dispute)
            self.world.faults["done outside: dispute"] += 1
            self._change(dispute, self.random.choice(["inquiry", "open", "open", "lost"]))
            if self.world.chance(0.2):
                self.world.later(self.world.span(0.01, DAY), self._dispute, payment)

    def _change(self, dispute, status):
        world = self.world
        if not dispute.amount or world.chance(0.1):  # Exchange rates move, and banks add fees.
            charged = dispute.payment.charged
            dispute.amount = self._all_or_part(charged) + self.random.choice([0, 0, charged // 5])
        dispute.status = status
        dispute.history.append((world.now, dispute.withheld))
        world.note("outside", "dispute", dispute.reference, status, dispute.amount)
        self.provider.announce(dispute.payment)
        if following := self.random.choice(_NEXT[status]):
            world.later(world.span(0.5, 20 * DAY), self._change, dispute, following)

    def _act(self, type, original, amount, *, final=True):
        self.world.faults[f"done outside: {type}"] += 1
        self.world.note("outside", type, original.payment.key, amount, final)
        self.provider.do_outside(type, original, amount, final=final)

    def _all_or_part(self, amount):
        return self.random.choice([amount, self.random.randint(1, amount)])
