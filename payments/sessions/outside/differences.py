"""How a leg's movements can differ from our records, and what any comparison of them needs."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from outbox.models import Entry
from payments.base import money
from payments.providers.contract import Garbled, Movement, MovementType
from payments.providers.work import Action
from payments.sessions import calls
from payments.sessions.models import Dispute, RefundPart
from payments.sessions.outside.leg_records import OwnRefund, Records, is_unanswered, own_refunds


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


class Comparison:
    def __init__(self, records: Records, movements: Sequence[Movement | Garbled]) -> None:
        self.records, self.leg, self.movements = records, records.leg, movements
        self.own = list(own_refunds(records))

    def find_own(self, movement: Movement) -> OwnRefund | None:
        is_undo = movement.key.startswith(calls.key(Action.CANCEL_GIFT, self.leg))
        by_reference = (own for own in self.own if own.reference == movement.reference)
        by_key = (own for own in self.own if (own.key == movement.key if own.key else is_undo))
        return next(by_reference, None) or next(by_key, None)

    def unanswered(self, *actions: Action) -> Entry | None:
        entries = (entry for entry in self.records.entries if entry.action in actions)
        return next(filter(is_unanswered, entries), None)

    def of(self, wanted: MovementType) -> list[Movement]:
        return [m for m in self.movements if isinstance(m, Movement) and m.type is wanted]

    def say(
        self,
        kind: Kind,
        movement: Movement,
        words: str,
        record: RefundPart | Dispute | Entry | None = None,
    ) -> Difference:
        what = f"{movement.type} of {self.show(movement.amount)} ({movement.status})"
        return Difference(kind, movement, f"The provider's {what} {words}.", record)

    def show(self, amount: int | None) -> str:
        return money.display(amount or 0, self.records.currency)
