"""What a payout's own row tells `reconcile`, once its outbox entry has been purged."""

from collections.abc import Iterator

from intents.models import Intent, Status
from outbox.models import Entry
from payments.providers import contract, reconciliation, work


def rebuild_payouts(intents: list[Intent]) -> Iterator[Entry]:
    for intent in intents:
        failed = intent.failure_code or intent.returned_at
        if failed or intent.status == Status.SETTLED:
            yield reconciliation.rebuilt(
                work.Action.PAYOUT,
                work.Payload(amount=intent.received, currency=intent.currency),
                key=intent.payout_key,
                provider_id=str(intent.provider_id),
                subject=intent.id,
                created_at=intent.created_at,
                reference=intent.provider_reference,
                outcome=contract.Status.DECLINED if failed else contract.Status.SUCCEEDED,
            )
