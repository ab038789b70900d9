"""What a provider's answer means to the outbox."""

from dataclasses import replace
from datetime import timedelta

from outbox.handlers import Result, Verdict
from outbox.models import Cause, Entry
from payments.api.fields import is_web_address
from payments.base.text import storable
from payments.providers.contract import Answer, Status, Unknown
from payments.providers.work import Action

# Providers write "never" as the year 1 or 9999, which dates cannot be reckoned or stored with.
_PLAUSIBLE_HOLD = timedelta(days=366)


def of(answer: Answer, entry: Entry, *, watch: bool, sent: bool = True) -> Result:
    """`watch` is whether this provider can take a refund or a payout back."""
    answer = _checked(answer, entry)
    if answer.status in (Status.PENDING, Status.REQUIRES_ACTION):
        verdict = Verdict.WAIT
    elif answer.status is Status.DECLINED and entry.payload.get("undo"):
        verdict = Verdict.DEAD  # The shopper is still owed that money.
    else:
        verdict = Verdict.DONE
    revocable = answer.status is Status.SUCCEEDED and entry.action in (Action.REFUND, Action.PAYOUT)
    return Result(
        verdict,
        answer.status.value,
        detail=answer.code,
        sent=sent,
        reference=answer.reference,
        cause=Cause.REFUSED,
        watch=watch and revocable,
        answer=answer,
    )


def unknown(error: Exception, *, sent: bool) -> Result:
    retry_after = error.retry_after if isinstance(error, Unknown) else None
    detail = storable(str(error), 500)
    return Result(Verdict.RETRY, "unknown", detail, sent=sent, retry_after=retry_after)


def _checked(answer: Answer, entry: Entry) -> Answer:
    if answer.status is Status.ABSENT:
        raise Unknown("The driver sent the operation, and then reported it absent.")
    if answer.status is Status.REQUIRES_ACTION:
        if entry.action != Action.AUTHORIZE_PSP:
            answer = replace(answer, status=Status.PENDING)  # No shopper is there to act.
        elif not is_web_address(answer.action_url):
            raise Unknown("The provider asks for an action, but gives no http(s) address for it.")
    if answer.expires_at and abs(answer.expires_at - entry.created_at) > _PLAUSIBLE_HOLD:
        answer = replace(answer, expires_at=None)
    return replace(
        answer,
        reference=storable(answer.reference, 255) or entry.reference,
        code=storable(answer.code, 100),
        last4=storable(answer.last4[-4:], 4),
    )
