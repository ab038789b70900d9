"""Walks a period's operations, one provider and one batch at a time."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import QuerySet

from ops import batches
from ops.models import Horizon
from ops.reconcile import comparing
from outbox.db import rows
from outbox.models import Entry
from payments.base import money
from payments.providers import lookups, work
from payments.providers.contract import Answer, Unknown
from payments.providers.models import Provider
from payments.sessions.models import Leg

_BATCH = 100
_THREADS = 8  # Enough to reach the rate while each answer takes most of a second.


@dataclass
class Reconciliation:
    since: datetime
    until: datetime
    client: lookups.Client
    say: Callable[[str], object]
    progress: Callable[[str], object]
    counts: Counter[str] = field(default_factory=Counter)

    def run(self, providers: QuerySet[Provider]) -> None:
        horizon = rows.first(Horizon, name=Horizon.ENTRIES)
        if horizon and self.since < horizon.whole_since:
            purged = f"Work that ended before {horizon.whole_since:%Y-%m-%d %H:%M} UTC is purged."
            self._note("not checked", f"NOT CHECKED  {purged}")
        for provider in providers.order_by("merchant_id", "name"):
            self._reconcile(provider)

    def _reconcile(self, provider: Provider) -> None:
        entries = Entry.objects.filter(
            destination=provider.id,
            action__in=list(work.TYPES),
            created_at__gte=self.since,
            created_at__lt=self.until,
        )
        total, done = entries.count(), 0
        with ThreadPoolExecutor(_THREADS) as threads:
            try:
                for batch in batches.oldest_first(entries, _BATCH):
                    settled = [entry for entry in batch if not comparing.is_under_way(entry)]
                    self.counts["in progress"] += len(batch) - len(settled)
                    asked = lookups.operations(settled)
                    answers = threads.map(lambda pair: self.client.look_up(*pair), asked)
                    self._judge(provider, dict(zip(settled, answers, strict=True)))
                    done += len(batch)
                    self.progress(f"{provider.name} of {provider.merchant_id}: {done} of {total}")
            finally:
                threads.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for the batch.

    def _judge(self, provider: Provider, answers: dict[Entry, Answer | Unknown]) -> None:
        # Read again after the look-ups, since a worker may have moved on in the meantime.
        present = rows.by_id(Entry, (entry.key for entry in answers))
        legs = rows.by_id(Leg, (entry.payload.get("leg", "") for entry in answers))
        for entry, answer in answers.items():
            leg = legs.get(entry.payload.get("leg", ""))
            if isinstance(answer, Unknown):
                self._note("not checked", f"NOT CHECKED  {_name(entry, provider)}: {answer}")
            elif _has_moved(entry, present.get(entry.key, entry)):
                self.counts["in progress"] += 1
            elif difference := comparing.difference(entry, answer, leg):
                self._note("differ", f"DIFFERENCE  {_name(entry, provider)}: {difference}.")
            else:
                self.counts["agree"] += 1

    def _note(self, kind: str, line: str) -> None:
        self.counts[kind] += 1
        self.say(line)


def _has_moved(before: Entry, now: Entry) -> bool:
    return (before.claims, before.state, before.outcome) != (now.claims, now.state, now.outcome)


def _name(entry: Entry, provider: Provider) -> str:
    amount = money.display(entry.payload["amount"], entry.payload["currency"])
    return f"{entry.key} ({amount}, {entry.subject}, at {provider.name})"
