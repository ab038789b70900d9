"""Everything that has a deadline, and so must be looked at from time to time."""

from collections import Counter

from django.conf import settings
from django.utils.module_loading import import_string

from ops.recovery import detection
from outbox.models import Pause

SWEEPS = [import_string(name) for name in settings.SWEEPS]


def sweep(batch_size: int) -> Counter[str]:
    """One batch of each kind, so that a backlog of one kind delays no other."""
    if Pause.objects.filter(destination=Pause.EVERYTHING).exists():
        return Counter()  # After a restore, what looks overdue may have been paid.
    detection.check_again()
    return sum((each(batch_size) for each in SWEEPS), Counter())
