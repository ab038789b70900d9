"""The part of `comparison` that is about a card's captures and its release."""

from collections.abc import Iterator
from dataclasses import replace

from payments.providers.contract import Garbled, Movement, MovementType, Status
from payments.providers.work import Action
from payments.sessions import takings
from payments.sessions.models import Leg
from payments.sessions.outside.differences import Comparison, Difference, Kind


class HoldComparison(Comparison):
    def differences(self) -> Iterator[Difference]:
        leg = self.leg
        done = [m for m in self.of(MovementType.CAPTURE) if m.status is Status.SUCCEEDED]
        if not leg.is_card:
            return
        if not done:
            yield from self._compare_release()
            return
        if leg.status == Leg.Status.FAILED:
            yield from (self.say(Kind.UNFIT, m, "is of a hold that had ended") for m in done)
            return
        if leg.recorded_captures or not all(capture.final for capture in done):
            yield from self._compare_captures(done)
            return
        capture = next((m for m in done if m.reference == leg.capture_reference), done[0])
        if leg.has_paid:
            if capture.amount != leg.amount_taken:
                ours = self.show(leg.amount_taken)
                yield self.say(Kind.UNFIT, capture, f"is on record for {ours}")
        elif entry := self.unanswered(Action.CAPTURE_PSP, Action.RELEASE_HOLD):
            yield self.say(Kind.WAITING, capture, f"waits for the answer to {entry.key}", entry)
        elif self.records.is_hold_repaid and self._amount_refunded() < capture.amount:
            # Adopting it would refund it, and the shopper has had that money already.
            yield self.say(Kind.UNFIT, capture, "is of a hold that was repaid by hand")
        else:
            yield self.say(Kind.NEW, capture, "is not on record")
        for other in done:
            if other is not capture:
                yield self.say(Kind.UNFIT, other, "is a second capture of one hold")

    def _compare_captures(self, done: list[Movement]) -> Iterator[Difference]:
        """For a hold with several. Totals decide, since some providers give all one reference."""
        done = [*self._garbled_captures(done), *done]
        leg, total = self.leg, sum(capture.amount for capture in done)
        if total == leg.amount_taken:
            yield from self._compare_release()
        elif not leg.amount_taken < total <= leg.amount_asked:
            words = f"makes {self.show(total)} in all, and {self.show(leg.amount_taken)} is"
            yield self.say(Kind.UNFIT, done[-1], f"{words} on record")
        elif entry := self.unanswered(Action.CAPTURE_PSP, Action.RELEASE_HOLD):
            yield self.say(Kind.WAITING, done[-1], f"waits for the answer to {entry.key}", entry)
        elif not self.records.is_hold_repaid or self._new_refunds() >= total - leg.amount_taken:
            for capture in _not_on_record(leg, done):
                yield self.say(Kind.NEW, capture, "is not on record")
            is_releasing = leg.status == Leg.Status.RELEASING or leg.amount_releasing
            if is_releasing and total < leg.amount_asked and not any(m.final for m in done):
                yield from self._compare_release()  # Ours was refused, so nothing reads it again.
        else:
            yield self.say(Kind.UNFIT, done[-1], "is of a hold that was repaid by hand")

    def _garbled_captures(self, done: list[Movement]) -> Iterator[Movement]:
        """Those on record that cannot be read just now. Without them, a total would fall short."""
        garbled = {m.reference for m in self.movements if isinstance(m, Garbled) and m.reference}
        for ours in takings.of(self.leg):
            reference, amount = ours["reference"], ours["amount"]
            if reference in garbled - {capture.reference for capture in done}:
                yield Movement(type=MovementType.CAPTURE, reference=reference, amount=amount)

    def _compare_release(self) -> Iterator[Difference]:
        ended = [m for m in self.of(MovementType.RELEASE) if m.status is Status.SUCCEEDED]
        if not ended or self.leg.status in (Leg.Status.RELEASED, Leg.Status.FAILED):
            return
        is_unclear = any(isinstance(movement, Garbled) for movement in self.movements)
        if is_unclear and self.leg.status == Leg.Status.HELD and not self.leg.has_paid:
            return  # That may be a capture, which a leg that has lost its hold cannot adopt.
        if self.leg.has_paid and not (self.leg.amount_held or self.leg.amount_releasing):
            if not self.leg.recorded_captures:  # Otherwise it ended what the captures had left.
                yield self.say(Kind.UNFIT, ended[0], "is of a hold that is on record as captured")
        elif entry := self.unanswered(Action.CAPTURE_PSP, Action.RELEASE_HOLD):
            yield self.say(Kind.WAITING, ended[0], f"waits for the answer to {entry.key}", entry)
        else:
            yield self.say(Kind.NEW, ended[0], "is not on record")

    def _amount_refunded(self) -> int:
        refunds = self.of(MovementType.REFUND)
        return sum(m.amount for m in refunds if m.status is not Status.DECLINED)

    def _new_refunds(self) -> int:
        """The total of those that are not on record."""
        known = {part.provider_reference for part in self.records.parts}
        paid = (m for m in self.of(MovementType.REFUND) if m.status is not Status.DECLINED)
        return sum(m.amount for m in paid if m.reference not in known and not self.find_own(m))


def _not_on_record(leg: Leg, done: list[Movement]) -> list[Movement]:
    """The captures beyond those that the leg has, or one for the difference if none stands out."""
    others = list(done)
    for ours in takings.of(leg):
        alike = [m for m in others if m.amount == ours["amount"]]
        by_key = (m for m in alike if m.key == ours["key"])
        by_reference = (m for m in alike if m.reference == ours["reference"])
        if same := next(by_key, None) or next(by_reference, None):
            others.remove(same)
    missing = sum(capture.amount for capture in done) - leg.amount_taken
    if sum(capture.amount for capture in others) == missing:
        return others
    return [replace(done[-1], amount=missing)]
