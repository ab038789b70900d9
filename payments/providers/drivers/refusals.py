"""When a provider's "no" becomes a decline.

An error such as a 400 speaks for one request. An earlier try of the same operation, whose reply was
lost, may have succeeded or may still be on its way, and may be the very reason for the error.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

from outbox import clock, http
from payments.base.failures import Failure
from payments.providers.contract import Answer, Driver, Operation, Status, Unknown

# Several times a provider's own request timeout: after this, an earlier try has run or never will.
SETTLING = timedelta(minutes=5)


class Refused(Unknown):
    """The provider turned this request down. Left uncaught, it is an unknown outcome."""

    def __init__(
        self,
        code: str,
        failure: Failure = Failure.DECLINED,
        *,
        stored: bool = False,
        param: str = "",
    ) -> None:
        """`stored` says that the provider gives every request with this key the same answer.

        `param` is the request's field that the provider blames.
        """
        about = f", about {param}" if param else ""
        super().__init__(f"The provider refused the request ({code}{about}).")
        self.code, self.failure, self.stored, self.param = code, failure, stored, param

    def as_decline(self, reference: str = "") -> Answer:
        return Answer(Status.DECLINED, reference, self.failure, self.code, param=self.param)


def settle(driver: Driver, operation: Operation, refusal: Refused) -> Answer:
    """The operation's outcome, given that this try was refused."""
    if operation.last_sent_at or operation.original_key:
        with before_write():
            found = driver.look_up(operation)
        if found.status is not Status.ABSENT:
            return found
    if is_settling(operation) and not refusal.stored:
        raise Unknown(f"{refusal} An earlier one may still arrive.", sent=False)
    return refusal.as_decline()


def unless_captured_outside(answer: Answer, operation: Operation) -> Answer:
    """For a capture that is read from the payment's state, which does not say who captured it.

    One for another amount is somebody else's. One for our amount does just what ours would have.
    """
    is_other = answer.status is Status.SUCCEEDED and answer.amount not in (None, operation.amount)
    if is_other and not operation.reference:
        return Answer(Status.DECLINED, code="already_captured")
    return answer


def is_settling(operation: Operation) -> bool:
    return bool(operation.last_sent_at and clock.min_age(operation.last_sent_at) < SETTLING)


def before_write() -> AbstractContextManager[None]:
    """Wraps the reads before a write, so that any error there counts as not sent."""
    return _unknown(sent=False)


def after_write() -> AbstractContextManager[None]:
    """Wraps the calls after a write, so that any error there counts as sent."""
    return _unknown(sent=True)


@contextmanager
def _unknown(*, sent: bool) -> Iterator[None]:
    try:
        yield
    except (Unknown, http.NoReply) as error:
        retry_after = error.retry_after if isinstance(error, Unknown) else None
        raise Unknown(str(error), retry_after=retry_after, sent=sent) from None
