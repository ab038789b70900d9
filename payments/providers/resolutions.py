"""Answers that support brings from a provider, when the provider's API would not give them."""

from outbox import dead_letters
from outbox.db import rows
from outbox.db.units import Unit
from outbox.dead_letters import NotApplicable
from outbox.handlers import Result
from outbox.models import Entry
from payments.providers import results, tries, work
from payments.providers.contract import Answer, Status


def resolve(unit: Unit, key: str, *, succeeded: bool, reference: str, reason: str) -> Entry:
    """Enters an operation's final outcome. One that never arrived counts as declined."""
    status = Status.SUCCEEDED if succeeded else Status.DECLINED
    result = _result(key, status, reference)
    sent_at = rows.select(Entry, key=key)[0].last_sent_at
    if not result.reference and sent_at and unit.now - sent_at < tries.LONGEST_FLIGHT:
        raise NotApplicable(
            "It was sent less than a day ago, and may still arrive. Give the provider's reference"
            " for its refusal, or wait until a day has passed."
        )
    return dead_letters.resolve(unit, key, result, reason=reason)


def repay(unit: Unit, key: str, *, reference: str, reason: str) -> Entry:
    """Enters that money which the provider refused to return was returned another way."""
    return dead_letters.repay(unit, key, _result(key, Status.SUCCEEDED, reference), reason=reason)


def _result(key: str, status: Status, reference: str) -> Result:
    entry = rows.first(Entry, key=key)
    if entry is None or entry.action not in work.TYPES:
        raise NotApplicable("Only work that moves money can be resolved.")
    if status is Status.SUCCEEDED and not reference.strip():
        raise NotApplicable("Give the reference that proves it: later operations name it.")
    return results.of(Answer(status, reference.strip()), entry, watch=True)
