"""Everything that has a deadline, and so must be looked at from time to time."""

from collections import Counter
from collections.abc import Callable

from backoffice import tallies
from intents import invoices
from outbox.models import Pause
from payments.ledger import folding
from payments.sessions import expiry

# Each takes one batch of at most the given size, and counts what it did: nothing, if none was due.
SWEEPS: list[Callable[[int], Counter[str]]] = [
    expiry.sweep,
    invoices.sweep,
    folding.sweep,
    tallies.sweep,
]


def sweep(batch_size: int) -> Counter[str]:
    """One batch of each kind, so that a backlog of one kind delays no other."""
    if Pause.objects.filter(destination=Pause.EVERYTHING).exists():
        return Counter()  # After a restore, what looks overdue may have been paid.
    return sum((each(batch_size) for each in SWEEPS), Counter())
