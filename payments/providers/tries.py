"""One try at an operation. This is the only place that decides whether to send it.

An operation whose answer was lost may have happened, or may still be on its way. So once a request
may have left, every try looks it up first. "Absent" alone is never a reason to send it again.
"""

from dataclasses import replace
from datetime import timedelta

from outbox import clock, http
from outbox.handlers import Result, Verdict
from outbox.models import Cause, Entry, State
from payments.base.failures import Failure
from payments.providers import results
from payments.providers.contract import Answer, Balance, Busy, Driver, Operation, Status, Unknown

# Only this much of a key's life is relied on. The rest allows for clocks that are set or disagree.
_TRUSTED_SHARE_OF_KEY_LIFE = 0.75
# No request is still on its way after this long, even by a clock that is some hours fast.
MAX_IN_FLIGHT = timedelta(days=1)
_STILL_IN_FLIGHT = Result(Verdict.POSTPONE, "postponed", sent=False, retry_after=3600)
_GAVE_WAY = "The provider has no trace of it, and the shopper has had this money another way."


def attempt(
    driver: Driver, operation: Operation, entry: Entry, *, restored: bool = False, fits: bool = True
) -> Result:
    """`restored` says that a restored backup may have forgotten an earlier try.

    Money going back no longer `fits` once the shopper has had it another way, as by a dispute.
    """
    if restored or entry.first_sent_at or entry.outcome or entry.state != State.LIVE:
        try:
            answer = driver.look_up(operation)
            if entry.state == State.DONE and (checked := results.of_finished(answer, entry)):
                return checked
            if results.leaves_mismatch(answer, entry):
                raise Unknown("It reads as succeeded, but with no amount and currency to check.")
            if answer.status is not Status.ABSENT:
                return results.of(answer, entry, watch=driver.takes_back, sent=False)
        except (Unknown, http.NoReply) as error:
            return _unanswered(error, sent=False)
        if entry.state != State.LIVE:
            return Result(Verdict.RETRY, "absent", "The provider has no trace of it.", sent=False)
        if not (fits or entry.outcome):
            return _give_way(entry)
        if not may_send_again(driver, operation, entry):
            detail = "The provider has no trace of it, but an earlier request may still arrive."
            return Result(Verdict.DEAD, "absent", detail, sent=False, cause=Cause.IN_DOUBT)
    try:
        return results.of(driver.send(operation), entry, watch=driver.takes_back)
    except (Unknown, http.NoReply) as error:
        return _unanswered(error, sent=error.sent)


def may_send_again(driver: Driver, operation: Operation, entry: Entry) -> bool:
    """Whether an operation that the provider shows no trace of can safely be sent."""
    if entry.outcome:
        return False  # The provider has answered about it before, so it does exist.
    if entry.first_sent_at is None or entry.last_sent_at is None:
        return True
    age = max(clock.max_age(entry.first_sent_at), entry.last_sent_at - entry.first_sent_at)
    key_life = driver.key_lifetime(operation) * _TRUSTED_SHARE_OF_KEY_LIFE
    if age < key_life or (operation.final and driver.harmless_to_repeat(operation)):
        return True
    if entry.replayed_at is None:
        return False
    # The replay was timed by a web host's clock, so this host's must agree that a day has passed.
    waited = min(entry.replayed_at - entry.last_sent_at, clock.min_age(entry.last_sent_at))
    return waited >= MAX_IN_FLIGHT


def check_balance(
    driver: Driver, token: str, *, wallet: bool = False, pin: str | None = None
) -> Result:
    """The result's answer is a `Balance`, or None for an unknown card."""
    try:
        if wallet:
            balance = driver.wallet_balance(token)
        else:
            balance = driver.balance_with_pin(token, pin) if pin else driver.balance(token)
    except (Unknown, http.NoReply) as error:
        return _unanswered(error, sent=False)
    outcome = "succeeded" if isinstance(balance, Balance) else "not_found"
    return Result(Verdict.DONE, outcome, sent=False, answer=balance)


def gave_way(result: Result) -> bool:
    """Whether the decline is our own, and not the provider's."""
    return result.detail == _GAVE_WAY


def _give_way(entry: Entry) -> Result:
    """It is not sent again, and fails once no earlier request can still arrive."""
    if entry.last_sent_at and clock.min_age(entry.last_sent_at) < MAX_IN_FLIGHT:
        return _STILL_IN_FLIGHT
    answer = Answer(Status.DECLINED, failure=Failure.AMOUNT_TOO_LARGE)
    return replace(results.of(answer, entry, watch=False, sent=False), detail=_GAVE_WAY)


def _unanswered(error: Exception, *, sent: bool) -> Result:
    return replace(results.unknown(error, sent=sent), uses_retry=not isinstance(error, Busy))
