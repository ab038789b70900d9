"""Walks a bank transfer through what it did after the backup."""

from intents import operations
from intents.models import Intent
from ops.recovery.inquiry import Inquiry
from outbox.db import rows, units
from payments.providers.contract import Status
from payments.providers.work import Action


def catch_up(inquiry: Inquiry) -> None:
    (intent,) = rows.select(Intent, id=inquiry.subject)
    if intent.over_limit() and intent.provider_id and _was_sent(inquiry, intent):
        # Left in review, it could be rejected, and the wallet would get back what the bank paid.
        with units.begin(inquiry.actor) as unit:
            operations.approve(unit, intent.merchant_id, intent.id, reason="sent after the backup")
    news = inquiry.news(inquiry.unfinished())
    with units.begin(inquiry.actor) as unit:
        inquiry.record(unit, news)


def _was_sent(inquiry: Inquiry, intent: Intent) -> bool:
    terms = {"amount": intent.received, "currency": intent.currency}
    answer = inquiry.probe(Action.PAYOUT, intent.payout_key, str(intent.provider_id), **terms)
    return answer.status is not Status.ABSENT
