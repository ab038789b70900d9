"""Walks a bank transfer through what it did in the lost time."""

from django.db.models import QuerySet

from intents import operations
from intents.models import Intent, Review
from outbox.db import rows, units
from payments.providers.contract import Status
from payments.providers.recovery import ACTOR, Inquiry
from payments.providers.work import Action


def unfinished() -> QuerySet[Intent, str]:
    """Transfers in review for a limit. A payout that is under way is found by its outbox entry."""
    return Intent.objects.filter(review_reason=Review.LIMIT).values_list("id", flat=True)


def catch_up(inquiry: Inquiry) -> None:
    if not (intent := rows.first(Intent, id=inquiry.subject)):
        return
    if intent.over_limit() and intent.provider_id and _was_sent(inquiry, intent):
        # Left in review, it could be rejected, and the wallet would get back what the bank paid.
        with units.begin(ACTOR) as unit:
            operations.approve(unit, intent.merchant_id, intent.id, reason="sent in the lost time")
    news = inquiry.news(inquiry.unfinished())
    with units.begin(ACTOR) as unit:
        inquiry.record(unit, news)


def _was_sent(inquiry: Inquiry, intent: Intent) -> bool:
    terms = {"amount": intent.received, "currency": intent.currency}
    answer = inquiry.probe(Action.PAYOUT, intent.payout_key, str(intent.provider_id), **terms)
    return answer.status is not Status.ABSENT
