"""Compares a leg's movements at its provider with our records. It changes nothing.

A movement is ours only if its key or its reference matches what we have stored. One that an
unanswered call of ours could explain waits for that answer. Any other is new.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from outbox.models import Entry, State
from payments.base import money
from payments.base.guards import ERASED
from payments.providers.contract import Garbled, Movement, MovementType, Status
from payments.providers.work import Action
from payments.sessions import calls, takings
from payments.sessions.models import Dispute, Leg, RefundPart
from payments.sessions.outside.leg_records import (
    STATUS_OF_PART,
    OwnRefund,
    Records,
    is_unanswered,
    own_refunds,
)


class Kind(Enum):
    NEW = auto()
    CHANGED = auto()
    WAITING = auto()
    UNFIT = auto()  # It needs a person.


class Difference(NamedTuple):
    kind: Kind
    movement: Movement | Garbled
    detail: str
    record: RefundPart | Dispute | Entry | None = None  # What changed, or is waited for.


def compare(records: Records, movements: Sequence[Movement | Garbled]) -> list[Difference]:
    """In the order in which they can be adopted. Empty if everything agrees."""
    return list(_Comparison(records, movements).differences())


class _Comparison:
    def __init__(self, records: Records, movements: Sequence[Movement | Garbled]) -> None:
        self.records, self.leg, self.movements = records, records.leg, movements
        self.own = list(own_refunds(records))
        listed = {movement.reference for movement in movements}
        by_hand: list[RefundPart | Dispute] = [
            *(p for p in records.parts if p.adopted_from == RefundPart.Source.STAFF),
            *(d for d in records.disputes if d.by_hand),
        ]
        self.unlisted = [
            record
            for record in by_hand
            if record.provider_reference not in listed and record.status != RefundPart.Status.FAILED
        ]

    def differences(self) -> Iterator[Difference]:
        for movement in self.movements:
            if isinstance(movement, Garbled):
                yield Difference(Kind.UNFIT, movement, movement.detail)
        on_hold = list(self._compare_hold())
        yield from on_hold
        capture = next((d for d in on_hold if d.kind is not Kind.UNFIT and _is_capture(d)), None)
        # Failures come first, since they make room for the refunds that followed them.
        refunds = sorted(self._of(MovementType.REFUND), key=lambda m: m.status != Status.DECLINED)
        for movement in refunds + self._of(MovementType.DISPUTE):
            if capture and capture.kind is Kind.WAITING:
                yield self._say(Kind.WAITING, movement, "waits for its capture", capture.record)
            elif not (capture or self.leg.has_paid):
                yield from self._compare_unpaid(movement)
            elif movement.type is MovementType.REFUND:
                yield from self._compare_refund(movement)
            else:
                yield from self._compare_dispute(movement)
        for record in self.unlisted:
            if record.status != Dispute.Status.WON:
                what = "dispute" if isinstance(record, Dispute) else "refund"
                detail = f"The provider does not list this {what}, which was entered by hand."
                yield Difference(Kind.UNFIT, Garbled(record.provider_reference or "", ""), detail)

    def _compare_unpaid(self, movement: Movement) -> Iterator[Difference]:
        """A page may have been paid as it was being closed, which only our own calls will tell."""
        if movement.status == Status.DECLINED:
            return
        entry = self._unanswered(Action.AUTHORIZE_PSP, Action.RELEASE_HOLD)
        if entry and self.leg.is_closing_page:
            yield self._say(Kind.WAITING, movement, f"waits for the answer to {entry.key}", entry)
        else:
            yield self._say(Kind.UNFIT, movement, "is of a payment that took no money")

    def _compare_hold(self) -> Iterator[Difference]:
        leg = self.leg
        done = [m for m in self._of(MovementType.CAPTURE) if m.status is Status.SUCCEEDED]
        if not leg.is_card:
            return
        if not done:
            yield from self._compare_release()
            return
        if leg.status == Leg.Status.FAILED:
            yield from (self._say(Kind.UNFIT, m, "is of a hold that had ended") for m in done)
            return
        if leg.recorded_captures or not all(capture.final for capture in done):
            yield from self._compare_captures(done)
            return
        capture = next((m for m in done if m.reference == leg.capture_reference), done[0])
        if leg.has_paid:
            if capture.amount != leg.amount_taken:
                ours = self._show(leg.amount_taken)
                yield self._say(Kind.UNFIT, capture, f"is on record for {ours}")
        elif entry := self._unanswered(Action.CAPTURE_PSP, Action.RELEASE_HOLD):
            yield self._say(Kind.WAITING, capture, f"waits for the answer to {entry.key}", entry)
        elif self.records.is_hold_repaid and self._amount_refunded() < capture.amount:
            # Adopting it would refund it, and the shopper has had that money already.
            yield self._say(Kind.UNFIT, capture, "is of a hold that was repaid by hand")
        else:
            yield self._say(Kind.NEW, capture, "is not on record")
        for other in done:
            if other is not capture:
                yield self._say(Kind.UNFIT, other, "is a second capture of one hold")

    def _compare_captures(self, done: list[Movement]) -> Iterator[Difference]:
        """For a hold with several. Totals decide, since some providers give all one reference."""
        done = [*self._garbled_captures(done), *done]
        leg, total = self.leg, sum(capture.amount for capture in done)
        if total == leg.amount_taken:
            yield from self._compare_release()
        elif not leg.amount_taken < total <= leg.amount_asked:
            words = f"makes {self._show(total)} in all, and {self._show(leg.amount_taken)} is"
            yield self._say(Kind.UNFIT, done[-1], f"{words} on record")
        elif entry := self._unanswered(Action.CAPTURE_PSP, Action.RELEASE_HOLD):
            yield self._say(Kind.WAITING, done[-1], f"waits for the answer to {entry.key}", entry)
        elif not self.records.is_hold_repaid or self._new_refunds() >= total - leg.amount_taken:
            for capture in _not_on_record(leg, done):
                yield self._say(Kind.NEW, capture, "is not on record")
            is_releasing = leg.status == Leg.Status.RELEASING or leg.amount_releasing
            if is_releasing and total < leg.amount_asked and not any(m.final for m in done):
                yield from self._compare_release()  # Ours was refused, so nothing reads it again.
        else:
            yield self._say(Kind.UNFIT, done[-1], "is of a hold that was repaid by hand")

    def _garbled_captures(self, done: list[Movement]) -> Iterator[Movement]:
        """Those on record that cannot be read just now. Without them, a total would fall short."""
        garbled = {m.reference for m in self.movements if isinstance(m, Garbled) and m.reference}
        for ours in takings.of(self.leg):
            reference, amount = ours["reference"], ours["amount"]
            if reference in garbled - {capture.reference for capture in done}:
                yield Movement(type=MovementType.CAPTURE, reference=reference, amount=amount)

    def _compare_release(self) -> Iterator[Difference]:
        ended = [m for m in self._of(MovementType.RELEASE) if m.status is Status.SUCCEEDED]
        if not ended or self.leg.status in (Leg.Status.RELEASED, Leg.Status.FAILED):
            return
        is_unclear = any(isinstance(movement, Garbled) for movement in self.movements)
        if is_unclear and self.leg.status == Leg.Status.HELD and not self.leg.has_paid:
            return  # That may be a capture, which a leg that has lost its hold cannot adopt.
        if self.leg.has_paid and not (self.leg.amount_held or self.leg.amount_releasing):
            if not self.leg.recorded_captures:  # Otherwise it ended what the captures had left.
                yield self._say(Kind.UNFIT, ended[0], "is of a hold that is on record as captured")
        elif entry := self._unanswered(Action.CAPTURE_PSP, Action.RELEASE_HOLD):
            yield self._say(Kind.WAITING, ended[0], f"waits for the answer to {entry.key}", entry)
        else:
            yield self._say(Kind.NEW, ended[0], "is not on record")

    def _compare_refund(self, movement: Movement) -> Iterator[Difference]:
        own = self._find_own(movement)
        for part in self.records.parts:
            if part.adopted_from and part.provider_reference == movement.reference:
                # One that is taken over can no longer be taken back, so it must not be ours.
                by_hand = part.adopted_from == RefundPart.Source.STAFF
                if by_hand and own and _counts(own, movement):
                    yield self._say(Kind.UNFIT, movement, f"is {own.key}, yet was entered by hand")
                elif own or not (by_hand and self._could_explain(movement)):
                    yield from self._compare_adopted(movement, part)
                    return
        if own:
            yield from self._compare_own(movement, own)
        elif movement.key and movement.status is Status.DECLINED:
            return  # One of ours that moved no money, and that we no longer have.
        elif entry := self._could_explain(movement):
            yield self._say(Kind.WAITING, movement, f"may be {entry.key}", entry)
        elif entry := self._may_be_retry_of(movement):
            yield self._say(Kind.WAITING, movement, f"waits for the failure of {entry.key}", entry)
        elif entered := self._take_unlisted(movement, RefundPart):
            yield self._say(Kind.CHANGED, movement, "was entered by hand", entered)
        else:
            yield self._say(Kind.NEW, movement, "is not on record")

    def _compare_adopted(self, movement: Movement, part: RefundPart) -> Iterator[Difference]:
        ours = STATUS_OF_PART[part.status]
        if movement.amount != part.amount:
            yield self._say(Kind.UNFIT, movement, f"is on record for {self._show(part.amount)}")
        elif ours is Status.DECLINED and movement.status is not ours:
            yield self._say(Kind.UNFIT, movement, "is on record as failed")
        elif part.adopted_from == RefundPart.Source.STAFF:
            yield self._say(Kind.CHANGED, movement, "was entered by hand", part)
        elif movement.status not in (ours, Status.PENDING):
            yield self._say(Kind.CHANGED, movement, f"is on record as {ours}", part)

    def _compare_own(self, movement: Movement, own: OwnRefund) -> Iterator[Difference]:
        if own.status is Status.PENDING:
            if movement.status is not Status.PENDING:
                yield self._say(Kind.WAITING, movement, f"is {own.key}, unanswered", own.entry)
        elif own.status is Status.DECLINED or (
            _is_repaid(own) and movement.reference != own.reference
        ):
            if movement.status is not Status.DECLINED:  # Support was wrong to resolve it as failed.
                yield self._say(Kind.NEW, movement, f"is {own.key}, which is on record as failed")
        elif movement.status is not Status.DECLINED:
            if movement.amount != own.amount:
                yield self._say(Kind.UNFIT, movement, f"is on record for {self._show(own.amount)}")
        elif movement.reference == own.reference:  # Otherwise it was refused, and repaid by hand.
            record = own.entry or own.part
            kind = Kind.CHANGED if record else Kind.UNFIT
            yield self._say(kind, movement, "is on record as succeeded", record)

    def _compare_dispute(self, movement: Movement) -> Iterator[Difference]:
        same = (d for d in self.records.disputes if d.provider_reference == movement.reference)
        dispute = next(same, None) or self._take_unlisted(movement, Dispute)
        if not isinstance(dispute, Dispute):
            yield self._say(Kind.NEW, movement, "is not on record")
        elif _has_changed(dispute, movement):
            ours = f"{dispute.status.lower()}, for {self._show(dispute.amount)}"
            yield self._say(Kind.CHANGED, movement, f"has changed since it was {ours}", dispute)

    def _find_own(self, movement: Movement) -> OwnRefund | None:
        is_undo = movement.key.startswith(calls.key(Action.CANCEL_GIFT, self.leg))
        by_reference = (own for own in self.own if own.reference == movement.reference)
        by_key = (own for own in self.own if (own.key == movement.key if own.key else is_undo))
        return next(by_reference, None) or next(by_key, None)

    def _could_explain(self, movement: Movement) -> Entry | None:
        """A refund of the same amount that may have left, and whose reference we do not know."""
        for own in self.own:
            unknown = own.status is Status.PENDING and not (own.reference or movement.key)
            if unknown and own.amount == movement.amount and own.entry and _has_left(own.entry):
                return own.entry
        return None

    def _may_be_retry_of(self, movement: Movement) -> Entry | None:
        """A refund of the same amount whose failure we have yet to record.

        That has to come first, or it would show as owed although it has been made again.
        """
        failed = {m.reference for m in self._of(MovementType.REFUND) if m.status is Status.DECLINED}
        for own in self.own:
            is_news = own.reference in failed and own.status is not Status.DECLINED
            if is_news and own.amount == movement.amount and own.entry and not _is_repaid(own):
                return own.entry
        return None

    def _take_unlisted(self, movement: Movement, model: type) -> RefundPart | Dispute | None:
        """Staff may have typed another of the provider's references, or a wrong one."""
        # A dispute that was entered by mistake has been set to won, so those come last.
        for record in sorted(self.unlisted, key=lambda it: it.status == Dispute.Status.WON):
            if isinstance(record, model) and record.amount == movement.amount:
                self.unlisted.remove(record)
                return record
        return None

    def _amount_refunded(self) -> int:
        refunds = self._of(MovementType.REFUND)
        return sum(m.amount for m in refunds if m.status is not Status.DECLINED)

    def _new_refunds(self) -> int:
        """The total of those that are not on record."""
        known = {part.provider_reference for part in self.records.parts}
        paid = (m for m in self._of(MovementType.REFUND) if m.status is not Status.DECLINED)
        return sum(m.amount for m in paid if m.reference not in known and not self._find_own(m))

    def _unanswered(self, *actions: Action) -> Entry | None:
        entries = (entry for entry in self.records.entries if entry.action in actions)
        return next(filter(is_unanswered, entries), None)

    def _of(self, wanted: MovementType) -> list[Movement]:
        return [m for m in self.movements if isinstance(m, Movement) and m.type is wanted]

    def _say(
        self,
        kind: Kind,
        movement: Movement,
        words: str,
        record: RefundPart | Dispute | Entry | None = None,
    ) -> Difference:
        what = f"{movement.type} of {self._show(movement.amount)} ({movement.status})"
        return Difference(kind, movement, f"The provider's {what} {words}.", record)

    def _show(self, amount: int | None) -> str:
        return money.display(amount or 0, self.records.currency)


def as_dispute(movement: Movement) -> dict[str, object]:
    """The fields of the `Dispute` that a movement reports."""
    return {
        "status": movement.status.upper(),
        "amount": movement.amount,
        "reason": movement.reason or None,
        "respond_by": movement.respond_by,
        "provider_reference": movement.reference,
        "url": movement.url,
        "by_hand": False,
    }


def _has_changed(dispute: Dispute, movement: Movement) -> bool:
    reported = as_dispute(movement).items()
    return any(getattr(dispute, name) not in (value, ERASED) for name, value in reported)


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


def _counts(own: OwnRefund, movement: Movement) -> bool:
    """Whether our own call counts this movement, or will once it is answered."""
    is_recorded = own.status is Status.SUCCEEDED and own.reference == movement.reference
    return is_recorded or own.status is Status.PENDING


def _is_repaid(own: OwnRefund) -> bool:
    return own.entry is not None and own.entry.state == State.REPAID


def _is_capture(difference: Difference) -> bool:
    movement = difference.movement
    return isinstance(movement, Movement) and movement.type is MovementType.CAPTURE


def _has_left(entry: Entry) -> bool:
    return bool(entry.claimed_at or entry.first_sent_at)
