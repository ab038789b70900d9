from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Lower
from django_fsm import FSMField, transition

from payments.base import guards, ids
from payments.base.encryption import EncryptedField
from payments.base.failures import Failure
from payments.merchants.models import Owned
from payments.providers.models import Provider
from payments.providers.work import Action, Payload


@dataclass(frozen=True, kw_only=True)
class LegPayload(Payload):
    leg: str
    refund: str | None = None  # Set for a merchant's refund, as opposed to an undo.
    version: int | None = None  # The session's, for an undo that is not its leg's first.


class Status(models.TextChoices):
    PENDING = "PENDING"
    REQUIRES_ACTION = "REQUIRES_ACTION"
    HELD = "HELD"
    CAPTURED = "CAPTURED"
    FAILED = "FAILED"
    RELEASING = "RELEASING"
    RELEASED = "RELEASED"
    CANCELING = "CANCELING"
    CANCELED = "CANCELED"
    PARTIALLY_REFUNDED = "PARTIALLY_REFUNDED"
    REFUNDED = "REFUNDED"


class Type(models.TextChoices):
    GIFT_CARD = "gift_card"
    WALLET = "wallet"
    CARD = "card"


class Undo(TypedDict):
    """One call of ours that gave back money of a removed leg. It outlives its outbox entry."""

    key: str
    amount: int
    reference: str
    taking: NotRequired[int]  # Its index in `recorded_captures`, if the provider tells them apart.


class Taking(TypedDict):
    """A debit or a capture. One that was made outside Paykeel has its authorization's key."""

    key: str
    amount: int
    reference: str


_TAKEN = [Status.CAPTURED, Status.PARTIALLY_REFUNDED, Status.REFUNDED]
_HOLDING_NOTHING = (Status.PENDING, Status.FAILED, Status.RELEASED, Status.CANCELED)


def _without_case_or_separators(number: str) -> str:
    return "".join(number.replace("-", " ").split()).casefold()


def is_unrefunded(paid: Any) -> bool:
    """A transition's condition. Like the next two, it takes a leg or a session."""
    return not paid.amount_refunded


def is_partly_refunded(paid: Any) -> bool:
    return bool(0 < paid.amount_refunded < paid.amount_captured)


def is_refunded(paid: Any) -> bool:
    return bool(0 < paid.amount_captured <= paid.amount_refunded)


def _is_removed(leg: Any) -> bool:
    return bool(leg.removed)


@guards.guarded
class Leg(Owned):
    """One tender's share of a session. It is changed only under its session's lock."""

    Status = Status
    Type = Type
    PART_OF = "session_id"

    id = ids.field("leg")
    session = models.ForeignKey("Session", models.PROTECT)
    position = models.SmallIntegerField()
    type = models.CharField(max_length=16, choices=Type)
    status = FSMField(max_length=32, choices=Status, default=Status.PENDING)
    removed = models.BooleanField(default=False, help_text="Whatever it takes is given back.")
    awaiting = models.CharField(max_length=16, blank=True, help_text="The call that is in flight.")

    amount = models.BigIntegerField(null=True)
    first_amount = models.BigIntegerField(null=True, help_text="If captures have changed it since.")
    amount_unused = models.BigIntegerField(
        default=0, db_default=0, help_text="What it took beyond `amount`, and has to give back."
    )
    amount_releasing = models.BigIntegerField(
        default=0, db_default=0, help_text="What its captures left on hold, until it is released."
    )
    balance = models.BigIntegerField(null=True, help_text="What it could spend when it was sized.")
    amount_refunded = models.BigIntegerField(default=0)
    amount_refunding = models.BigIntegerField(default=0, help_text="Reserved by pending refunds.")
    amount_adopted = models.BigIntegerField(
        default=0, db_default=0, help_text="The part of those two that was refunded outside."
    )
    amount_adopting = models.BigIntegerField(
        default=0, db_default=0, help_text="The part of that which is pending."
    )
    amount_disputed = models.BigIntegerField(default=0, db_default=0, help_text="Open and lost.")
    recorded_undos = models.JSONField(null=True, help_text="Read it through `undos`.")
    recorded_captures = models.JSONField(null=True, help_text="Unless one capture ended its hold.")
    multi_capture = models.BooleanField(
        default=False, db_default=False, help_text="Its hold allows captures that are not final."
    )
    captured_outside = models.BooleanField(default=False, db_default=False)
    captured_at_once = models.BooleanField(
        default=False, db_default=False, help_text="It has no hold: its authorization took it."
    )
    read_after_answer = models.BooleanField(
        default=False, db_default=False, help_text="Its movements wait for a call's answer."
    )

    provider = models.ForeignKey(
        Provider, models.PROTECT, related_name="+", db_constraint=False, db_index=False
    )
    provider_name = models.CharField(max_length=64)
    token = EncryptedField(null=True)
    pin = EncryptedField(null=True, help_text="A gift card's, until it can be debited no more.")
    options = models.JSONField(default=dict)
    fallbacks = EncryptedField(null=True, help_text="The providers to try next, as JSON.")
    save_card = models.BooleanField(default=False, db_default=False)
    off_session = models.BooleanField(default=False, db_default=False)

    last4 = models.CharField(max_length=4, null=True)
    method = models.CharField(max_length=32, null=True, help_text="Such as `card` or `ideal`.")
    brand = models.CharField(max_length=32, null=True, help_text="Such as `visa`.")
    saved_token = EncryptedField(null=True)

    provider_reference = models.TextField(null=True, help_text="Of its debit or authorization.")
    capture_reference = models.TextField(null=True)
    action_url = models.TextField(blank=True)
    hold_expires_at = models.DateTimeField(null=True)
    failure_code = models.CharField(max_length=32, choices=Failure, null=True)
    provider_code = models.TextField(null=True)

    class Meta:
        # For the back-office's search.
        indexes = [
            models.Index(
                Lower("provider_reference"),
                name="leg_search",
                condition=Q(provider_reference__isnull=False),
            ),
            models.Index(
                name="leg_by_last4", fields=["last4", "session"], condition=Q(type=Type.GIFT_CARD)
            ),
        ]
        constraints = [
            models.CheckConstraint(name="leg_amount_is_positive", condition=Q(amount__gt=0)),
            models.CheckConstraint(
                name="leg_own_refunds_within_capture",
                condition=Q(
                    amount_refunded__gte=0,
                    amount_refunding__gte=0,
                    amount__gte=F("amount_refunded") + F("amount_refunding") - F("amount_adopted"),
                ),
            ),
        ]

    @property
    def is_card(self) -> bool:
        return self.type == Type.CARD

    @property
    def driver_options(self) -> dict[str, Any]:
        """The `house` driver serves both wallets and gift cards, so `tender` says which."""
        options: dict[str, Any] = self.options
        return options if self.is_card else {**options, "tender": self.type}

    @property
    def is_unsent(self) -> bool:
        return self.status == Status.PENDING and not self.awaiting

    @property
    def is_on_standby(self) -> bool:
        """Whether its balance is known, and whether it pays depends on the other legs."""
        return self.is_unsent and self.amount is None and self.balance is not None

    @property
    def balance_left(self) -> int:
        """What its card could still pay, as far as is known. A stated amount is never exceeded."""
        return 0 if self.balance is None else max(0, self.balance - (self.amount or 0))

    def is_same_tender(self, other: "Leg") -> bool:
        """Whether both spend one gift card or wallet."""
        alike = (self.type, self.provider_id) == (other.type, other.provider_id)
        return alike and not self.is_card and other.has_number(self._number)

    def has_number(self, number: str) -> bool:
        return _without_case_or_separators(self._number) == _without_case_or_separators(number)

    @property
    def _number(self) -> str:
        return self.token.reveal() if self.token else ""

    @property
    def is_taken(self) -> bool:
        return self.status in _TAKEN

    @property
    def may_hold_money(self) -> bool:
        """Whether it has taken or holds money, or has a call in flight that may do so."""
        in_flight = self.awaiting and self.awaiting != Action.CHECK_BALANCE
        return bool(in_flight) or self.status not in _HOLDING_NOTHING

    @property
    def is_closing_page(self) -> bool:
        """It never held anything, and its provider's page can be paid until that is released."""
        return self.status == Status.RELEASING and self.hold_expires_at is None

    @property
    def is_unconfirmed(self) -> bool:
        """Whether it may have taken money that its provider has yet to tell of."""
        return self.is_closing_page or (bool(self.awaiting) and self.may_hold_money)

    @property
    def amount_authorized(self) -> int:
        """What was held or debited, whatever it has paid in the end."""
        return self.amount_asked if self.hold_expires_at or self.has_paid else 0

    @property
    def amount_asked(self) -> int:
        """The most that it can take. A challenge that we gave up may be a hold all the same."""
        return self.first_amount or self.amount or 0

    @property
    def amount_taken(self) -> int:
        """All that has left the shopper's account, even if it has gone back."""
        if self.recorded_captures is not None:
            return sum(capture["amount"] for capture in self.recorded_captures)
        return (self.amount or 0) + self.amount_unused if self.has_paid else 0

    @property
    def amount_held(self) -> int:
        return (self.amount or 0) - self.amount_taken if self.status == Status.HELD else 0

    @property
    def amount_captured(self) -> int:
        return 0 if self.removed else self.amount_taken - self.amount_unused

    def restate(self, amount: int) -> None:
        """Changes its amount to what it took or paid, and remembers what was authorized."""
        if amount != self.amount:
            self.first_amount, self.amount = self.first_amount or self.amount, amount

    @property
    def amount_refundable(self) -> int:
        return max(0, self.amount_captured - self.amount_given_back - self.amount_refunding)

    @property
    def has_paid(self) -> bool:
        """Whether it ever took money, even if that has gone back."""
        if self.status == Status.CANCELED:  # One that was dropped unsent has neither of these.
            return self.recorded_undos is not None or bool(self.provider_reference)
        return self.is_taken or self.status == Status.CANCELING or bool(self.recorded_captures)

    @property
    def undos(self) -> list[Undo]:
        """Those that succeeded. Earlier releases recorded none, and always undid a leg whole."""
        if self.recorded_undos is None and self.status == Status.CANCELED and self.has_paid:
            return [Undo(key="", amount=self.amount or 0, reference="")]
        return list(self.recorded_undos or ())

    @property
    def amount_undone(self) -> int:
        return sum(undo["amount"] for undo in self.undos)

    @property
    def amount_given_back(self) -> int:
        """What the shopper has had back of its `amount`: refunds, disputes and undos."""
        if self.removed:
            return self.amount_refunded + self.amount_disputed + self.amount_undone
        return self.amount_refunded + self.amount_disputed - self._unused_gone_outside

    @property
    def amount_refunded_of_payment(self) -> int:
        """Leaves out the outside refunds that gave back money which paid for nothing."""
        if self.removed:
            return 0
        outside = self.amount_adopted - self.amount_adopting
        return self.amount_refunded - min(outside, self._unused_not_undone)

    @property
    def amount_unused_refunded(self) -> int:
        """What outside refunds give back of `amount_unused`, even if they are pending."""
        return min(self.amount_adopted, self._unused_gone_outside)

    @property
    def amount_to_undo(self) -> int:
        if not self.removed:
            return self._unused_not_undone - self._unused_gone_outside
        if not (self.may_hold_money or self.has_paid):
            return 0
        return max(0, (self.amount or 0) - self.amount_given_back)

    @property
    def amount_to_return(self) -> int:
        return self.amount_to_undo + self.amount_releasing

    @property
    def _unused_not_undone(self) -> int:
        return self.amount_unused and max(0, self.amount_unused - self.amount_undone)

    @property
    def _unused_gone_outside(self) -> int:
        """Outside refunds and disputes count first towards what we still have to give back."""
        return min(self._unused_not_undone, self.amount_adopted + self.amount_disputed)

    @transition(status, Status.PENDING, Status.REQUIRES_ACTION)
    def require_action(self) -> None: ...

    @transition(status, [Status.PENDING, Status.REQUIRES_ACTION], Status.HELD)
    def hold(self) -> None: ...

    @transition(status, [Status.PENDING, Status.HELD], Status.CAPTURED)
    def capture(self) -> None: ...

    @transition(status, [Status.PENDING, Status.REQUIRES_ACTION, Status.RELEASING], Status.CAPTURED)
    def capture_at_once(self) -> None: ...

    @transition(status, [Status.HELD, Status.RELEASING, Status.RELEASED], Status.CAPTURED)
    def capture_outside(self) -> None: ...

    @transition(status, [Status.PENDING, Status.REQUIRES_ACTION], Status.FAILED)
    def fail(self) -> None: ...

    @transition(status, Status.HELD, Status.FAILED)
    def lose_hold(self) -> None: ...

    @transition(status, Status.PENDING, Status.CANCELED, conditions=[_is_removed])
    def drop(self) -> None: ...

    @transition(
        status, [Status.REQUIRES_ACTION, Status.HELD], Status.RELEASING, conditions=[_is_removed]
    )
    def start_release(self) -> None: ...

    @transition(status, Status.RELEASING, Status.RELEASED)
    def finish_release(self) -> None: ...

    @transition(
        status, [Status.CAPTURED, Status.CANCELED], Status.CANCELING, conditions=[_is_removed]
    )
    def start_cancel(self) -> None: ...

    @transition(status, Status.CANCELING, Status.CANCELED)
    def finish_cancel(self) -> None: ...

    @transition(status, _TAKEN, Status.CAPTURED, conditions=[is_unrefunded])
    def mark_unrefunded(self) -> None: ...

    @transition(status, _TAKEN, Status.PARTIALLY_REFUNDED, conditions=[is_partly_refunded])
    def mark_partially_refunded(self) -> None: ...

    @transition(status, _TAKEN, Status.REFUNDED, conditions=[is_refunded])
    def mark_refunded(self) -> None: ...
