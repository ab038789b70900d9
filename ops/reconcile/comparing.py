"""Whether a provider's answer about one operation agrees with ours."""

from outbox.models import Entry, State
from payments.providers.contract import Answer, Status
from payments.providers.work import Action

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


def difference(entry: Entry, answer: Answer, *, released: bool) -> str | None:
    """`released` is whether the entry's leg is a hold that we have since given up."""
    if released and _fits_a_release(entry, answer):
        return None
    ours, agreeing = _our_view(entry)
    if answer.status not in agreeing:
        reference = f" ({answer.reference})" if answer.reference else ""
        return f"{ours}, but the provider {_THEIRS[answer.status]}{reference}"
    if answer.status is Status.SUCCEEDED and answer.reference not in ("", entry.reference):
        return f"we have it as {entry.reference}, but the provider has it as {answer.reference}"
    return None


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
