"""Whether a provider's answer about one operation agrees with ours."""

from outbox.models import Entry, State
from payments.base import money
from payments.base.failures import Failure
from payments.providers import results
from payments.providers.contract import Answer, Status
from payments.providers.work import Action
from payments.sessions.models import Leg

_THEIRS = {
    Status.SUCCEEDED: "performed it",
    Status.DECLINED: "declined it, or took it back",
    Status.PENDING: "has it pending",
    Status.REQUIRES_ACTION: "has it waiting for the shopper",
    Status.ABSENT: "has no trace of it",
}
_NO_EFFECT = (Status.DECLINED, Status.ABSENT)


def is_under_way(entry: Entry) -> bool:
    """Whether a worker has begun to find out, so that we have no view of our own yet."""
    return bool(entry.claimed_at or (entry.state == State.LIVE and entry.first_sent_at))


def difference(entry: Entry, answer: Answer, leg: Leg | None) -> str | None:
    if problem := results.mismatch(answer, entry):
        return problem[0].lower() + problem[1:].removesuffix(".")
    released = leg and leg.status in (Leg.Status.RELEASING, Leg.Status.RELEASED)
    if released and _fits_a_release(entry, answer):
        return None
    ours, agreeing = _our_view(entry)
    if answer.status not in agreeing:
        reference = f" ({answer.reference})" if answer.reference else ""
        return f"{ours}, but the provider {_THEIRS[answer.status]}{reference}"
    if answer.status is Status.SUCCEEDED and answer.reference not in ("", entry.reference):
        return f"we have it as {entry.reference}, but the provider has it as {answer.reference}"
    if answer.status is Status.SUCCEEDED and leg and not _agrees_on_shortfall(entry, answer, leg):
        amount, currency = answer.amount or 0, entry.payload["currency"]
        return f"the provider has it for {money.display(amount, currency)}"
    return None


def _agrees_on_shortfall(entry: Entry, answer: Answer, leg: Leg) -> bool:
    """A debit or a hold for less agrees only if we heard that same amount, and undid it."""
    if answer.amount is None or entry.action not in (Action.DEBIT_GIFT, Action.AUTHORIZE_PSP):
        return True
    was_short = leg.failure_code == Failure.AMOUNT_MISMATCH
    return bool(answer.amount == (leg.amount if was_short else entry.payload["amount"]))


def _our_view(entry: Entry) -> tuple[str, tuple[Status, ...]]:
    if entry.state in (State.REPAID, State.REPLACED):
        return "it was refused, and made good another way", _NO_EFFECT
    if entry.outcome == Status.SUCCEEDED:
        return "we have it as succeeded", (Status.SUCCEEDED,)
    if entry.outcome == Status.DECLINED:
        return "we have it as declined", _NO_EFFECT
    if entry.state == State.DEAD:
        waiting = (Status.PENDING, Status.REQUIRES_ACTION) if entry.first_sent_at else ()
        return "it is a dead letter with no final answer", (Status.ABSENT, *waiting)
    return "we withdrew it" if entry.state == State.WITHDRAWN else "we never sent it", _NO_EFFECT


def _fits_a_release(entry: Entry, answer: Answer) -> bool:
    """Many providers keep one record for a hold, which then shows only that it has ended."""
    if entry.action == Action.AUTHORIZE_PSP:
        return answer.status is not Status.ABSENT  # Its release is compared in its own right.
    refused = entry.state in (State.REPAID, State.REPLACED)
    return entry.action == Action.RELEASE_HOLD and refused
