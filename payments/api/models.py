from django.db import models

from outbox.fields import KeyField
from payments.merchants.models import Owned


class IdempotencyKey(Owned):
    """What came of a request. It commits with the request's changes, so none is ever half done."""

    id = KeyField(primary_key=True, help_text="A hash of the merchant's id and its key.")
    fingerprint = models.CharField(max_length=64)
    object_id = models.TextField(blank=True)
    refusal = models.JSONField(null=True)
    created_at = models.DateTimeField(db_index=True)


class Allowance(models.Model):
    """How much of a rate limit has been spent, counted across processes."""

    name = KeyField(primary_key=True)
    spent = models.IntegerField()
    resets_at = models.DateTimeField()
