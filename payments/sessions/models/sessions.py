import secrets
from datetime import datetime
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone
from django_fsm import FSMField, transition

from outbox.db import rows
from outbox.models import UNFINISHED, Entry
from payments.base import guards, ids
from payments.base.failures import Failure
from payments.events.models import Versioned
from payments.providers.work import Action
from payments.sessions.models.captures import Capture as CaptureRow
from payments.sessions.models.legs import (
    Leg,
    LegPayload,
    is_partly_refunded,
    is_refunded,
    is_unrefunded,
)


class Status(models.TextChoices):
    CREATED = "CREATED"
    COLLECTING = "COLLECTING"
    PROCESSING = "PROCESSING"
    AUTHORIZED = "AUTHORIZED"
    COMPLETED = "COMPLETED"
    ROLLING_BACK = "ROLLING_BACK"
    FAILED = "FAILED"
    EXPIRED = "EXPIRED"
    CANCELED = "CANCELED"
    PARTIALLY_REFUNDED = "PARTIALLY_REFUNDED"
    FULLY_REFUNDED = "FULLY_REFUNDED"


class Capture(models.TextChoices):
    AUTOMATIC = "automatic"
    MANUAL = "manual"


OPEN = [Status.CREATED, Status.COLLECTING, Status.PROCESSING, Status.AUTHORIZED]
PAID = [Status.COMPLETED, Status.PARTIALLY_REFUNDED, Status.FULLY_REFUNDED]
STOPPABLE = Q(status__in=OPEN, capturing=False)


def new_shopper_token() -> str:
    return secrets.token_urlsafe(18)


# The conditions of its transitions.


def _is_not_capturing(session: Any) -> bool:
    return not (session.capturing or session.has_captures)


def _is_past_deadline(session: Any) -> bool:
    return bool(session.expires_at <= timezone.now())


def _has_holds_to_keep(session: Any) -> bool:
    secured = all(leg.is_taken or leg.status == Leg.Status.HELD for leg in session.live_legs)
    return secured and session.capture == Capture.MANUAL and not session.capturing


def _is_between_captures(session: Any) -> bool:
    return session.has_captures and not session.capturing


def _is_all_taken(session: Any) -> bool:
    return session.capturing and all(leg.is_taken for leg in session.live_legs)


def _owes_nothing(session: Any) -> bool:
    return not session.amount_to_return


@guards.guarded
class Session(Versioned):
    """One payment, by one or more tenders. Either all of them pay, or none does."""

    Status = Status
    Capture = Capture
    PARTS = "legs_and_captures"

    id = ids.field("ses")
    status = FSMField(max_length=32, choices=Status, default=Status.CREATED)
    amount = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    reference = models.TextField(null=True)
    metadata = models.JSONField(default=dict)
    splits = models.JSONField(null=True, help_text="A list of `Split`, if it pays into wallets.")
    splits_total = models.BigIntegerField(
        null=True, help_text="The total that a final capture restated the splits for."
    )

    capture = models.CharField(max_length=16, choices=Capture, default=Capture.AUTOMATIC)
    capturing = models.BooleanField(default=False, help_text="It is past the point of no return.")
    max_attempts = models.SmallIntegerField(default=1)
    attempts = models.SmallIntegerField(default=0)
    failure_code = models.CharField(max_length=32, choices=Failure, null=True)
    # What gift cards must leave for a card, if they leave anything.
    card_minimum = models.BigIntegerField(default=1)
    card_step = models.IntegerField(default=1)

    return_url = models.TextField(null=True)
    checkout = models.JSONField(null=True)
    shopper_token = models.CharField(max_length=32, default=new_shopper_token, editable=False)

    amount_to_return = models.BigIntegerField(default=0)
    amount_overpaid = models.BigIntegerField(
        default=0, db_default=0, help_text="What refunds and disputes gave beyond what was paid."
    )
    amount_overpaid_closed = models.BigIntegerField(
        default=0, db_default=0, help_text="What finance has recovered or written off, of that."
    )
    owed_since = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    completed_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(name="session_by_merchant", fields=["merchant", "created_at"]),
            models.Index(name="session_by_currency", fields=["merchant", "currency", "created_at"]),
            models.Index(
                name="session_by_completion",
                fields=["merchant", "completed_at"],
                condition=Q(completed_at__isnull=False),
            ),
            models.Index(
                name="session_by_status",
                fields=["status", "merchant", "created_at"],
                condition=~Q(status=Status.COMPLETED),
            ),
            models.Index(
                name="session_by_reference",
                fields=["reference"],
                condition=Q(reference__isnull=False),
            ),
            models.Index(name="session_deadline", fields=["expires_at"], condition=STOPPABLE),
            models.Index(
                name="session_owing", fields=["owed_since"], condition=Q(owed_since__isnull=False)
            ),
            models.Index(
                name="session_overpaid", fields=["created_at"], condition=Q(amount_overpaid__gt=0)
            ),
            # For the back-office's lists and search, which span merchants.
            models.Index(name="session_by_time", fields=["created_at"]),
            models.Index(
                Lower("reference"), name="session_search", condition=Q(reference__isnull=False)
            ),
        ]
        constraints = [
            models.CheckConstraint(name="session_amount_is_positive", condition=Q(amount__gt=0))
        ]

    @cached_property
    def legs(self) -> list[Leg]:
        """In the order added. `loading.attach_legs` reads them for many sessions at once."""
        return sorted(rows.select(Leg, session_id=self.id), key=lambda leg: leg.position)

    @cached_property
    def recorded_captures(self) -> list[CaptureRow]:
        """Oldest first. Only a session with manual capture stores any."""
        if self.capture != Capture.MANUAL:
            return []
        return sorted(rows.select(CaptureRow, session_id=self.id), key=lambda each: each.position)

    @property
    def legs_and_captures(self) -> list[models.Model]:
        return [*self.legs, *self.recorded_captures]

    @property
    def captures(self) -> list[CaptureRow]:
        """A session that takes everything at once stores no capture: its status tells it all."""
        # One that was on hold may have collected again after a failed capture.
        paid_since = self.is_paid and not self.has_captures
        if (self.recorded_captures and not paid_since) or not self.capturing:
            return self.recorded_captures
        unpaid = CaptureRow.Status.PENDING if self.status in OPEN else CaptureRow.Status.FAILED
        only = rows.new(
            CaptureRow,
            id=f"cap_{self.id.partition('_')[2]}",
            status=CaptureRow.Status.SUCCEEDED if self.is_paid else unpaid,
            amount=sum(leg.amount or 0 for leg in self.live_legs) or self.amount,
        )
        return [*self.recorded_captures, only]

    @property
    def pending_capture(self) -> CaptureRow | None:
        last = self.recorded_captures[-1] if self.recorded_captures else None
        return last if last and last.status == CaptureRow.Status.PENDING else None

    @property
    def has_captures(self) -> bool:
        """Whether a manual capture has succeeded. From then on the session can only complete."""
        return bool(self.recorded_captures and self.amount_in_captures)

    @property
    def amount_in_captures(self) -> int:
        """Unlike `amount_captured`, it leaves out gift money that no capture has used yet."""
        succeeded = (c for c in self.recorded_captures if c.status == CaptureRow.Status.SUCCEEDED)
        return sum(capture.amount for capture in succeeded)

    @property
    def amount_capturable(self) -> int:
        pending = self.pending_capture
        if not (self.status == Status.AUTHORIZED or (pending and not pending.final)):
            return 0
        covered = sum(leg.amount or 0 for leg in self.live_legs)
        return max(0, covered - self.amount_in_captures - (pending.amount if pending else 0))

    @property
    def live_legs(self) -> list[Leg]:
        return [leg for leg in self.legs if not leg.removed]

    def find_leg(self, leg_id: str) -> Leg | None:
        return next((leg for leg in self.legs if leg.id == leg_id), None)

    @property
    def amount_remaining(self) -> int:
        if self.is_paid or (self.capturing and self.status == Status.PROCESSING):
            return 0  # What a partial capture leaves out is not owed.
        return self.amount - sum(leg.amount or 0 for leg in self.live_legs)

    @property
    def amount_captured(self) -> int:
        return sum(leg.amount_captured for leg in self.legs)

    @property
    def amount_refunded(self) -> int:
        return sum(leg.amount_refunded_of_payment for leg in self.legs)

    @property
    def amount_disputed(self) -> int:
        return sum(leg.amount_disputed for leg in self.legs)

    @property
    def amount_kept(self) -> int:
        """What was paid, less refunds and disputes. Below zero, the shopper was overpaid."""
        kept = 0
        for leg in self.legs:
            if leg.has_paid:
                left = leg.amount_taken - leg.amount_unused - leg.amount_given_back
                kept += min(0, left) if leg.removed else left
        return kept

    @property
    def amount_refundable(self) -> int:
        """A dispute for more than its own leg paid also lowers what the other legs can refund."""
        if not self.is_paid:
            return 0
        return max(0, self.amount_kept - sum(leg.amount_refunding for leg in self.live_legs))

    @property
    def action_url(self) -> str | None:
        """Where the shopper has to go next, if anywhere."""
        return next((leg.action_url for leg in self.live_legs if leg.action_url), None)

    @property
    def checkout_url(self) -> str | None:
        return None if self.checkout is None else self._shopper_url("checkout")

    @property
    def locale(self) -> str | None:
        """A language tag for providers' pages: the merchant's, or the checkout page's."""
        checkout = self.checkout or {}
        return checkout.get("locale") or checkout.get("page_language")

    @property
    def landing_url(self) -> str:
        """Where a provider's page sends the shopper back to."""
        return self._shopper_url("return")

    @property
    def is_paid(self) -> bool:
        return self.status in PAID

    @property
    def is_collecting(self) -> bool:
        return self.status in (Status.CREATED, Status.COLLECTING)

    @property
    def is_adding_a_gift(self) -> bool:
        """Whether a gift card or a wallet has yet to be sized or debited."""
        return any(not (x.is_card or x.is_taken or x.is_on_standby) for x in self.live_legs)

    @property
    def is_stoppable(self) -> bool:
        """Whether it can still expire or be cancelled."""
        return self.has_deadline and not self.has_captures

    @property
    def has_deadline(self) -> bool:
        """At `expires_at` it expires, or completes with the captures that it has."""
        return self.status in OPEN and not self.capturing

    def is_overdue(self, now: datetime) -> bool:
        return self.has_deadline and self.expires_at <= now

    @property
    def at_rest(self) -> bool:
        """Whether `Prefer: wait` can answer: it needs the caller, or has nothing left to do."""
        if self.status == Status.PROCESSING:
            return self._waits_for_shopper()
        if self.is_collecting and self.is_adding_a_gift:
            return False
        needs_another_card = self.is_collecting and self.failure_code is not None
        return needs_another_card or not self.amount_to_return

    def _waits_for_shopper(self) -> bool:
        """False while a look-up is due or running, since the shopper may just have finished."""
        leg = next((leg for leg in self.live_legs if leg.action_url), None)
        return leg is not None and any(
            LegPayload.of(entry).leg == leg.id and not (entry.hinted or entry.claimed_at)
            for entry in rows.select(
                Entry, subject=self.id, action=Action.AUTHORIZE_PSP, state=UNFINISHED
            )
        )

    def _shopper_url(self, page: str) -> str:
        return f"{settings.PUBLIC_URL}/{page}/{self.id}/{self.shopper_token}"

    @transition(status, Status.CREATED, Status.COLLECTING)
    @transition(
        status,
        Status.PROCESSING,
        Status.COLLECTING,
        conditions=[_is_not_capturing],
        custom={"event": "session.attempt_failed"},
    )
    def collect(self) -> None: ...

    @transition(status, Status.CREATED, Status.CREATED)
    @transition(status, Status.COLLECTING, Status.COLLECTING)
    def edit(self) -> None:
        """Changes no status, and puts a change of terms in the history."""

    @transition(status, Status.PROCESSING, Status.COLLECTING, conditions=[_is_not_capturing])
    def reopen(self) -> None:
        """The shopper left the card page. Nothing failed, so there is no event."""

    @transition(status, [Status.COLLECTING, Status.AUTHORIZED], Status.PROCESSING)
    def process(self) -> None: ...

    @transition(
        status,
        Status.PROCESSING,
        Status.AUTHORIZED,
        conditions=[_has_holds_to_keep],
        custom={"event": "session.authorized"},
    )
    def authorize(self) -> None: ...

    @transition(status, Status.PROCESSING, Status.AUTHORIZED, conditions=[_is_between_captures])
    def await_next_capture(self) -> None:
        """The event is the capture's own, since `session.authorized` tells a shop to pack."""

    @transition(
        status,
        Status.PROCESSING,
        Status.COMPLETED,
        conditions=[_is_all_taken],
        custom={"event": "session.completed"},
    )
    def complete(self) -> None: ...

    @transition(
        status,
        [Status.PROCESSING, Status.AUTHORIZED],
        Status.ROLLING_BACK,
        custom={"event": "session.rollback_started"},
    )
    def roll_back(self) -> None: ...

    @transition(
        status,
        Status.ROLLING_BACK,
        Status.FAILED,
        conditions=[_owes_nothing],
        custom={"event": "session.failed"},
    )
    def fail(self) -> None: ...

    @transition(
        status,
        OPEN,
        Status.EXPIRED,
        conditions=[_is_not_capturing, _is_past_deadline],
        custom={"event": "session.expired"},
    )
    def expire(self) -> None: ...

    @transition(
        status,
        OPEN,
        Status.CANCELED,
        conditions=[_is_not_capturing],
        custom={"event": "session.canceled"},
    )
    def cancel(self) -> None: ...

    @transition(status, PAID, Status.COMPLETED, conditions=[is_unrefunded])
    def mark_unrefunded(self) -> None: ...

    @transition(
        status,
        PAID,
        Status.PARTIALLY_REFUNDED,
        conditions=[is_partly_refunded],
        custom={"event": "session.partially_refunded"},
    )
    def mark_partially_refunded(self) -> None: ...

    @transition(
        status,
        PAID,
        Status.FULLY_REFUNDED,
        conditions=[is_refunded],
        custom={"event": "session.fully_refunded"},
    )
    def mark_refunded(self) -> None: ...
