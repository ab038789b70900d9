"""Sends payouts, and posts or voids their money only when the provider answers."""

from collections.abc import Mapping

from intents import steps
from intents.models import HOLDING_MONEY, Intent, Status
from outbox.db import rows
from outbox.db.units import Unit
from outbox.handlers import Result
from outbox.models import Entry
from payments.events import history
from payments.ledger import transfers
from payments.providers import contract
from payments.providers.handlers import ProviderHandler, Tender


class Payouts(ProviderHandler[Intent]):
    alone = True  # It locks the payer.

    def tenders(self, entries: list[Entry]) -> list[Tender]:
        intents = rows.by_id(Intent, (entry.subject for entry in entries))
        sealed = [intents[entry.subject].destination for entry in entries]
        return [Tender(token.reveal() if token else None, {}) for token in sealed]

    def lock(self, unit: Unit, entries: list[Entry]) -> Mapping[str, Intent]:
        return {i.id: i for i in unit.lock(Intent, id=[entry.subject for entry in entries])}

    def record(self, unit: Unit, subject: Intent, entry: Entry, result: Result) -> None:
        if subject.status == Status.AUTHORIZED:
            history.transition(unit, subject.send)
        answer: contract.Answer | None = result.answer
        if answer is None:
            return
        history.amend(subject, provider_reference=entry.reference or None)
        if answer.status is contract.Status.SUCCEEDED and subject.status in HOLDING_MONEY:
            steps.settle(unit, subject, transfers.reserved_for(unit, subject.id))
        elif answer.status is contract.Status.DECLINED:
            _declined(unit, subject, answer)

    def on_new_reference(self, unit: Unit, subject: Intent, entry: Entry) -> None:
        history.amend(subject, provider_reference=entry.reference or None)

    def on_dead_letter(self, unit: Unit, subject: Intent, entry: Entry) -> None:
        if subject.status == Status.SETTLING:
            steps.request_review(unit, subject, reason=entry.get_cause_display())


def _declined(unit: Unit, intent: Intent, answer: contract.Answer) -> None:
    intent.provider_code = answer.code or None
    if intent.status in HOLDING_MONEY:
        steps.fail(unit, intent, transfers.reserved_for(unit, intent.id), answer.failure)
    elif intent.status == Status.SETTLED and intent.returned_at is None:
        steps.credit_returned_payout(unit, intent)
