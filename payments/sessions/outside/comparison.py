"""Compares a leg's movements at its provider with our records. It changes nothing.

A movement is ours only if its key or its reference matches what we have stored. One that an
unanswered call of ours could explain waits for that answer. Any other is new.
"""

from collections.abc import Iterator, Sequence

from outbox.models import Entry, State
from payments.base.guards import ERASED
from payments.providers.contract import Garbled, Movement, MovementType, Status
from payments.providers.work import Action
from payments.sessions.models import Dispute, RefundPart
from payments.sessions.outside.differences import Comparison, Difference, Kind
from payments.sessions.outside.hold_comparison import HoldComparison
from payments.sessions.outside.leg_records import STATUS_OF_PART, OwnRefund, Records


def compare(records: Records, movements: Sequence[Movement | Garbled]) -> list[Difference]:
    """In the order in which they can be adopted. Empty if everything agrees."""
    return list(_Comparison(records, movements).differences())


class _Comparison(Comparison):
    def __init__(self, records: Records, movements: Sequence[Movement | Garbled]) -> None:
        super().__init__(records, movements)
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
        on_hold = list(HoldComparison(self.records, self.movements).differences())
        yield from on_hold
        capture = next((d for d in on_hold if d.kind is not Kind.UNFIT and _is_capture(d)), None)
        # Failures come first, since they make room for the refunds that followed them.
        refunds = sorted(self.of(MovementType.REFUND), key=lambda m: m.status != Status.DECLINED)
        for movement in refunds + self.of(MovementType.DISPUTE):
            if capture and capture.kind is Kind.WAITING:
                yield self.say(Kind.WAITING, movement, "waits for its capture", capture.record)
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
        entry = self.unanswered(Action.AUTHORIZE_PSP, Action.RELEASE_HOLD)
        if entry and self.leg.is_closing_page:
            yield self.say(Kind.WAITING, movement, f"waits for the answer to {entry.key}", entry)
        else:
            yield self.say(Kind.UNFIT, movement, "is of a payment that took no money")

    def _compare_refund(self, movement: Movement) -> Iterator[Difference]:
        own = self.find_own(movement)
        for part in self.records.parts:
            if part.adopted_from and part.provider_reference == movement.reference:
                # One that is taken over can no longer be taken back, so it must not be ours.
                by_hand = part.adopted_from == RefundPart.Source.STAFF
                if by_hand and own and _counts(own, movement):
                    yield self.say(Kind.UNFIT, movement, f"is {own.key}, yet was entered by hand")
                elif own or not (by_hand and self._could_explain(movement)):
                    yield from self._compare_adopted(movement, part)
                    return
        if own:
            yield from self._compare_own(movement, own)
        elif movement.key and movement.status is Status.DECLINED:
            return  # One of ours that moved no money, and that we no longer have.
        elif entry := self._could_explain(movement):
            yield self.say(Kind.WAITING, movement, f"may be {entry.key}", entry)
        elif entry := self._may_be_retry_of(movement):
            yield self.say(Kind.WAITING, movement, f"waits for the failure of {entry.key}", entry)
        elif entered := self._take_unlisted(movement, RefundPart):
            yield self.say(Kind.CHANGED, movement, "was entered by hand", entered)
        else:
            yield self.say(Kind.NEW, movement, "is not on record")

    def _compare_adopted(self, movement: Movement, part: RefundPart) -> Iterator[Difference]:
        ours = STATUS_OF_PART[part.status]
        if movement.amount != part.amount:
            yield self.say(Kind.UNFIT, movement, f"is on record for {self.show(part.amount)}")
        elif ours is Status.DECLINED and movement.status is not ours:
            yield self.say(Kind.UNFIT, movement, "is on record as failed")
        elif part.adopted_from == RefundPart.Source.STAFF:
            yield self.say(Kind.CHANGED, movement, "was entered by hand", part)
        elif movement.status not in (ours, Status.PENDING):
            yield self.say(Kind.CHANGED, movement, f"is on record as {ours}", part)

    def _compare_own(self, movement: Movement, own: OwnRefund) -> Iterator[Difference]:
        if own.status is Status.PENDING:
            if movement.status is not Status.PENDING:
                yield self.say(Kind.WAITING, movement, f"is {own.key}, unanswered", own.entry)
        elif own.status is Status.DECLINED or (
            _is_repaid(own) and movement.reference != own.reference
        ):
            if movement.status is not Status.DECLINED:  # Support was wrong to resolve it as failed.
                yield self.say(Kind.NEW, movement, f"is {own.key}, which is on record as failed")
        elif movement.status is not Status.DECLINED:
            if movement.amount != own.amount:
                yield self.say(Kind.UNFIT, movement, f"is on record for {self.show(own.amount)}")
        elif movement.reference == own.reference:  # Otherwise it was refused, and repaid by hand.
            record = own.entry or own.part
            kind = Kind.CHANGED if record else Kind.UNFIT
            yield self.say(kind, movement, "is on record as succeeded", record)

    def _compare_dispute(self, movement: Movement) -> Iterator[Difference]:
        same = (d for d in self.records.disputes if d.provider_reference == movement.reference)
        dispute = next(same, None) or self._take_unlisted(movement, Dispute)
        if not isinstance(dispute, Dispute):
            yield self.say(Kind.NEW, movement, "is not on record")
        elif _has_changed(dispute, movement):
            ours = f"{dispute.status.lower()}, for {self.show(dispute.amount)}"
            yield self.say(Kind.CHANGED, movement, f"has changed since it was {ours}", dispute)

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
        failed = {m.reference for m in self.of(MovementType.REFUND) if m.status is Status.DECLINED}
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
