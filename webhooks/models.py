import orjson
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from payments.base import ids
from payments.base.encryption import EncryptedField
from payments.merchants.models import Owned


class Status(models.TextChoices):
    ACTIVE = "ACTIVE"
    DISABLED = "DISABLED"
    DELETED = "DELETED"  # The row stays, since queued work and idempotency keys name it.


class Endpoint(Owned):
    """A URL of the merchant's that is sent its events."""

    id = ids.field("we")
    url = models.TextField()
    events = ArrayField(
        models.TextField(), null=True, help_text="The types that it is sent. Null means all."
    )
    status = models.CharField(max_length=16, choices=Status, default=Status.ACTIVE)
    disabled_reason = models.CharField(
        max_length=16, null=True, help_text="`requested`, or `gone` if the receiver answered 410."
    )
    secret = EncryptedField()
    old_secrets = EncryptedField(null=True, help_text="JSON: when each one expires, in Unix time.")
    secret_receipt = models.TextField(
        null=True, help_text="A hash of the secret and the idempotency key of its request."
    )
    redelivered = models.IntegerField(
        null=True, help_text="How many deliveries the latest redelivery sent."
    )
    redelivered_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name = "webhook endpoint"
        indexes = [models.Index(name="endpoint_by_merchant", fields=["merchant", "status"])]

    def wants(self, event_type: str) -> bool:
        return self.events is None or event_type in self.events

    def old_secrets_at(self, at: float) -> dict[str, float]:
        """The replaced secrets that still sign at Unix time `at`, and when each stops."""
        expiries = orjson.loads(self.old_secrets.reveal()) if self.old_secrets else {}
        return {secret: until for secret, until in expiries.items() if until > at}
