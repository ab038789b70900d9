from datetime import datetime, timedelta

from django.db import models
from django.db.models import Count, Q
from django.db.models.functions import Lower
from django_fsm import FSMField, transition

from payments.base import guards, ids
from payments.events.models import Versioned
from payments.sessions.models.legs import Leg
from payments.sessions.models.sessions import Session


class Status(models.TextChoices):
    INQUIRY = "INQUIRY"  # The bank is asking, and has taken nothing.
    OPEN = "OPEN"
    WON = "WON"
    LOST = "LOST"


_UNDECIDED = [Status.INQUIRY, Status.OPEN]
UNDECIDED = Q(status__in=_UNDECIDED)
# Long enough that a warning which starts on a Friday is still in time on the Monday.
SOON = timedelta(days=4)
_UPDATED = {"event": "dispute.updated"}


def by_deadline(now: datetime) -> dict[str, Q]:
    """The undecided disputes whose evidence is due soon, and those whose deadline has passed."""
    return {
        "due_soon": UNDECIDED & Q(respond_by__gt=now, respond_by__lte=now + SOON),
        "past_deadline": UNDECIDED & Q(respond_by__lte=now),
    }


def _all_but(status: Status) -> list[Status]:
    return [other for other in Status if other != status]


@guards.guarded
class Dispute(Versioned):
    """A shopper's claim through their bank. It is changed only under its session's lock.

    The bank decides, and can change its mind, so any status can follow any other.
    """

    Status = Status
    FIRST_STATUSES = Status.values  # It may have been decided before we hear of it.

    id = ids.field("dsp")
    # No constraints, since adding one would lock the sessions and legs, which are never deleted.
    session = models.ForeignKey(Session, models.PROTECT, db_constraint=False)
    leg = models.ForeignKey(Leg, models.PROTECT, db_constraint=False, db_index=False)
    status = FSMField(max_length=32, choices=Status, default=Status.OPEN)
    amount = models.BigIntegerField(help_text="It may be above or below what the leg paid.")
    currency = models.CharField(max_length=3)
    reason = models.TextField(null=True)
    respond_by = models.DateTimeField(null=True)
    provider_reference = models.TextField()
    url = models.TextField(blank=True, help_text="The provider's page, where evidence is given.")
    by_hand = models.BooleanField(default=False, help_text="No provider has reported it yet.")
    made_good = models.JSONField(
        default=dict, help_text="While it is lost: how much it covers of each failed refund part."
    )
    created_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(name="dispute_by_merchant", fields=["merchant", "created_at"]),
            models.Index(name="dispute_by_time", fields=["created_at"]),
            models.Index(name="dispute_deadline", fields=["respond_by"], condition=UNDECIDED),
            models.Index(Lower("provider_reference"), name="dispute_search"),
        ]
        constraints = [
            models.UniqueConstraint(name="dispute_once", fields=["leg", "provider_reference"]),
            models.CheckConstraint(name="dispute_amount_is_positive", condition=Q(amount__gt=0)),
        ]

    @property
    def is_undecided(self) -> bool:
        return self.status in _UNDECIDED

    @property
    def amount_withheld(self) -> int:
        """What the bank has taken from the merchant."""
        return self.amount if self.status in (Status.OPEN, Status.LOST) else 0

    @transition(status, _all_but(Status.INQUIRY), Status.INQUIRY, custom=_UPDATED)
    def inquire(self) -> None: ...

    @transition(status, _all_but(Status.OPEN), Status.OPEN, custom=_UPDATED)
    def open(self) -> None: ...

    @transition(status, _all_but(Status.WON), Status.WON, custom={"event": "dispute.won"})
    def win(self) -> None: ...

    @transition(status, _all_but(Status.LOST), Status.LOST, custom={"event": "dispute.lost"})
    def lose(self) -> None: ...


def count_undecided(now: datetime) -> dict[str, int]:
    """For each group of `by_deadline`, and `later` for the rest, which may have no deadline."""
    groups = {name: Count("id", filter=group) for name, group in by_deadline(now).items()}
    counts = Dispute.objects.filter(UNDECIDED).aggregate(total=Count("id"), **groups)
    total = counts.pop("total")
    return {**counts, "later": total - sum(counts.values())}
