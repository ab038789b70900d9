"""What operating Paykeel has to remember. None of it is a merchant's data."""

from django.db import models

from outbox.fields import KeyField


class Horizon(models.Model):
    """How far `purge` has reached, so that `audit` and `reconcile` know what to expect."""

    ENTRIES = "entries"
    EVENTS = "events"

    name = KeyField(primary_key=True)
    whole_since = models.DateTimeField(help_text="Nothing newer than this has been purged.")


class CounterValue(models.Model):
    """One series of a counter, which every process adds to."""

    pk = models.CompositePrimaryKey("name", "labels")
    name = KeyField()
    labels = models.TextField(help_text="Their values, as a JSON list.")
    value = models.FloatField()

    class Meta:
        db_table = "ops_tally"


class Timeline(models.Model):
    """Where Paykeel last worked. Only `ops.recovery.detection` reads and writes its one row."""

    id = models.SmallIntegerField(primary_key=True)
    fingerprint = models.TextField()
    backup_label = models.DateTimeField(null=True, help_text="Of the base backup it started from.")
