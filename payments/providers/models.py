from django.conf import settings
from django.db import models
from django.utils import timezone

from payments.base import ids
from payments.base.encryption import EncryptedField
from payments.merchants.models import Owned


class Kind(models.TextChoices):
    GIFT_CARD = "gift_card"
    CARD = "card"
    PAYOUT = "payout"


class Provider(Owned):
    """A merchant's account with a provider."""

    HOUSE = "house"

    id = ids.field("prv")
    name = models.CharField(max_length=64)
    kind = models.CharField(max_length=16, choices=Kind)
    driver = models.CharField(max_length=64)
    settings = EncryptedField(help_text="The driver's settings, as JSON.")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    made_default_at = models.DateTimeField(null=True, help_text="Set for one of a kind, at most.")
    retired_at = models.DateTimeField(null=True, help_text="Payments begun later cannot use it.")

    class Meta:
        constraints = [models.UniqueConstraint(name="provider_name", fields=["merchant", "name"])]

    def __str__(self) -> str:
        return self.name

    @property
    def notify_url(self) -> str:
        return f"{settings.PUBLIC_URL}/notify/{self.id}"
