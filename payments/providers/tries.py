"""One try at an operation. This is the only place that decides whether to send it.

An operation whose answer was lost may have happened, or may still be on its way. So every try
after the first looks it up, and "absent" alone is never a reason to send it again.
"""

from datetime import timedelta

from django.utils import timezone

from outbox import http
from outbox.handlers import Result, Verdict
from outbox.models import Cause, Entry, State
from payments.providers import results
from payments.providers.contract import Driver, Operation, Status, Unknown

# The provider counts a key's life on its own clock, so only this much of it is relied on.
_TRUSTED_SHARE_OF_KEY_LIFE = 0.75
# No request is still on its way after this long.
LONGEST_FLIGHT = timedelta(days=1)


def attempt(
    driver: Driver, operation: Operation, entry: Entry, *, in_doubt: bool = False
) -> Result:
    """`in_doubt` says that a restored backup may have forgotten an earlier try."""
    if in_doubt or entry.claims > 1 or entry.state != State.LIVE:
        try:
            answer = driver.look_up(operation)
            if answer.status is not Status.ABSENT:
                return results.of(answer, entry, watch=driver.takes_back, sent=False)
        except (Unknown, http.Failure) as error:
            return results.unknown(error, sent=False)
        if entry.state != State.LIVE:
            return Result(Verdict.RETRY, "absent", "The provider has no trace of it.", sent=False)
        if not may_send_again(driver, operation, entry):
            detail = "The provider has no trace of it, but an earlier request may still arrive."
            return Result(Verdict.DEAD, "absent", detail, sent=False, cause=Cause.IN_DOUBT)
    try:
        return results.of(driver.send(operation), entry, watch=driver.takes_back)
    except (Unknown, http.Failure) as error:
        return results.unknown(error, sent=error.sent)


def may_send_again(driver: Driver, operation: Operation, entry: Entry) -> bool:
    """Whether an operation that the provider shows no trace of can safely be sent."""
    if entry.outcome:
        return False  # The provider has answered about it before, so it does exist.
    if entry.first_sent_at is None or entry.last_sent_at is None:
        return True
    key_life = driver.key_lifetime(operation) * _TRUSTED_SHARE_OF_KEY_LIFE
    if timezone.now() - entry.first_sent_at < key_life or driver.harmless_to_repeat(operation):
        return True
    return bool(entry.replayed_at and entry.replayed_at - entry.last_sent_at >= LONGEST_FLIGHT)


def check_balance(driver: Driver, token: str, *, wallet: bool = False) -> Result:
    """The result's answer is a `Balance`, or None for an unknown card."""
    try:
        balance = driver.wallet_balance(token) if wallet else driver.balance(token)
    except (Unknown, http.Failure) as error:
        return results.unknown(error, sent=False)
    return Result(Verdict.DONE, "succeeded" if balance else "not_found", sent=False, answer=balance)
