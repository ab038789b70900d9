"""Whether a provider's present answer about an operation agrees with its outbox entry."""

from datetime import datetime

from outbox.models import Entry, State
from payments.providers import results
from payments.providers.contract import Answer, Status
from payments.providers.work import Action, Payload

_THEIRS = {
    Status.SUCCEEDED: "performed it",
    Status.DECLINED: "declined it, or took it back",
    Status.PENDING: "has it pending",
    Status.REQUIRES_ACTION: "has it waiting for the shopper",
    Status.ABSENT: "has no trace of it",
}
_NO_EFFECT = (Status.DECLINED, Status.ABSENT)


def is_in_flight(entry: Entry) -> bool:
    """Whether it has been sent and has no final answer yet, so there is nothing to compare."""
    return bool(entry.claimed_at or (entry.state == State.LIVE and entry.first_sent_at))


def difference(entry: Entry, answer: Answer) -> str | None:
    if problem := results.mismatch(answer, entry):
        return problem[0].lower() + problem[1:].removesuffix(".")
    ours, agreeing = _our_view(entry)
    if answer.status not in agreeing:
        reference = f" ({answer.reference})" if answer.reference else ""
        return f"{ours}, but the provider {_THEIRS[answer.status]}{reference}"
    if answer.status is Status.SUCCEEDED and answer.reference not in ("", entry.reference):
        return f"we have it as {entry.reference}, but the provider has it as {answer.reference}"
    return None


def rebuilt(
    action: Action,
    payload: Payload,
    *,
    key: str,
    provider_id: str,
    subject: str,
    created_at: datetime,
    reference: str | None,
    outcome: Status = Status.SUCCEEDED,
) -> Entry:
    """An unsaved stand-in for an entry that was purged, made from its payment's own rows."""
    return Entry(
        key=key,
        action=action,
        destination=provider_id,
        subject=subject,
        created_at=created_at,
        payload=payload.as_json(),
        reference=reference or "",
        state=State.DONE,
        outcome=outcome,
    )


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
