"""Lifting the hold that a failover or a restore put on a payment."""

from django.db.models import Max, Min

from backoffice import show
from backoffice.actions.base import Action, Done, Values
from backoffice.roles import Right
from outbox.db.units import Unit
from outbox.models import RestoredSubject
from payments.providers import restored
from payments.sessions import recovery

_WHAT_FOLLOWS = (
    "A payment that is past its deadline then expires, and its gift cards and holds are given "
    "back, even if its order has been shipped. One whose card failed after a parcel was "
    "captured completes at once, and gives back the gift money that no capture has used."
)


class ClearHold(Action[RestoredSubject]):
    name, label, right, model = "clear-hold", "Lift the hold", Right.RESOLVE, RestoredSubject
    dangerous = True

    def lock(self, unit: Unit, target: RestoredSubject) -> RestoredSubject:
        return unit.lock_one(RestoredSubject, target.subject)

    def unavailable_reason(self, target: RestoredSubject, actor: str) -> str:
        return "It is no longer on hold." if target.stage == restored.Stage.CLEARED else ""

    def preview(self, target: RestoredSubject, values: Values) -> list[str]:
        unasked = target.stage == restored.Stage.CHECKING
        return [
            f"{target.subject} goes on from what is on record.",
            *(["Its providers have not yet said what they did in the lost time."] * unasked),
            _WHAT_FOLLOWS,
        ]

    def perform(self, unit: Unit, target: RestoredSubject, values: Values) -> Done:
        recovery.lift_holds(unit, restored.on_hold().filter(subject=target.subject))
        return Done(f"Lifted the hold on {target.subject}.")

    def back(self, target: RestoredSubject) -> str:
        return self.list_url()


class ClearAllHolds(Action[None]):
    name, label, right = "nothing-was-lost", "Nothing was lost: lift all", Right.RESOLVE
    adds = RestoredSubject  # Which puts its button on that list.
    dangerous = True

    def unavailable_reason(self, target: None, actor: str) -> str:
        return "" if restored.on_hold().exists() else "No payment is on hold."

    def preview(self, target: None, values: Values) -> list[str]:
        # Another failover changes these times, and so asks for a new confirmation.
        span = restored.on_hold().aggregate(first=Min("since"), last=Max("since"))
        first, last = show.moment(span["first"]), show.moment(span["last"])
        several = f"These holds come from several failovers, the latest after {last}."
        return [
            f"Confirm that the database has lost no change since {first}.",
            *([several] if first != last else []),
            "That is so if each failover was to a synchronous standby. Every hold is then lifted.",
            _WHAT_FOLLOWS,
        ]

    def estimate(self, target: None) -> list[str]:
        return [f"Payments on hold: {restored.on_hold().count():,}."]

    def perform(self, unit: Unit, target: None, values: Values) -> Done:
        lifted = recovery.lift_holds(unit, restored.on_hold())
        return Done(f"Nothing was lost. Holds lifted: {lifted:,}.")
