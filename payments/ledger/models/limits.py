from django.db import models

from payments.base import ids
from payments.merchants.models import Owned


class Limit(Owned):
    """The most that may leave each wallet of a tier, fees included."""

    class Period(models.TextChoices):
        TRANSACTION = "TRANSACTION"
        DAY = "DAY"
        MONTH = "MONTH"

    class Action(models.TextChoices):
        REFUSE = "REFUSE"
        REVIEW = "REVIEW"

    id = ids.field("lim")
    tier = models.CharField(max_length=64)
    currency = models.CharField(max_length=3)
    period = models.CharField(max_length=16, choices=Period)
    max_amount = models.BigIntegerField()
    action = models.CharField(max_length=16, choices=Action, default=Action.REFUSE)
    created_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(name="limit_by_tier", fields=["merchant", "tier", "currency"])]

    def __str__(self) -> str:
        return f"{self.max_amount} ({self.currency} minor units) per {self.period.lower()}"
