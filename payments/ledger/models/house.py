"""The built-in `house` provider's gift cards, and its stored answer to each operation."""

from django.db import models
from django.db.models import F, Q
from django.utils import timezone
from django_fsm import FSMField, transition

from outbox.fields import KeyField
from payments.base import guards, ids
from payments.base.encryption import EncryptedField
from payments.base.failures import Failure
from payments.events.models import Versioned
from payments.ledger.models.accounts import Account
from payments.ledger.models.transfers import Transfer
from payments.merchants.models import Owned


@guards.guarded
class GiftCard(Versioned):
    class Status(models.TextChoices):
        ACTIVE = "ACTIVE"
        DISABLED = "DISABLED"

    id = ids.field("gft")
    account = models.OneToOneField(Account, models.PROTECT, related_name="+")
    amount = models.BigIntegerField(help_text="What it was issued with.")
    currency = models.CharField(max_length=3)
    # A plain SHA-256: codes are too random to guess, and an unkeyed hash survives key rotation.
    digest = KeyField(unique=True, editable=False)
    code = EncryptedField(help_text="Kept only to replay the answer that issued it.")
    last4 = models.CharField(max_length=4)
    status = FSMField(choices=Status.choices, default=Status.ACTIVE)
    expires_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(name="gift_card_by_time", fields=["merchant", "created_at"]),
            models.Index(
                name="gift_card_disabled",
                fields=["merchant", "created_at"],
                condition=Q(status="DISABLED"),
            ),
            models.Index(name="gift_card_by_last4", fields=["last4"]),
        ]

    def __str__(self) -> str:
        return f"…{self.last4}"

    @property
    def decline_reason(self) -> Failure | None:
        """Why the card cannot pay, if it cannot."""
        if self.status == self.Status.DISABLED:
            return Failure.INVALID_TOKEN
        expired = self.expires_at and self.expires_at <= timezone.now()
        return Failure.EXPIRED_CARD if expired else None

    @transition(status, source=Status.ACTIVE, target=Status.DISABLED)
    def disable(self) -> None: ...


class Receipt(Owned):
    """The house's one answer to an operation's key: a transfer, or a decline."""

    key = KeyField(primary_key=True)
    transfer = models.ForeignKey(
        Transfer, models.PROTECT, null=True, related_name="+", db_index=False
    )
    failure = models.CharField(max_length=32, choices=Failure, blank=True)
    amount = models.BigIntegerField()
    given_back = models.BigIntegerField(default=0, help_text="Of a debit: undone or refunded.")
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="no_more_back_than_taken", condition=Q(given_back__lte=F("amount"))
            )
        ]
