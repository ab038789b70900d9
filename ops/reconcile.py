"""Compares the operations on record with what their providers say now. It changes nothing."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import QuerySet

from ops import batches
from ops.models import Horizon
from outbox.db import rows
from outbox.models import Entry, State
from payments.base import money
from payments.base.failures import Failure
from payments.providers import lookups, results, work
from payments.providers.contract import Answer, Status, Unknown
from payments.providers.models import Provider
from payments.providers.work import Action
from payments.sessions.models import Leg

_BATCH = 100
_THREADS = 8  # Enough to reach the rate while each answer takes most of a second.
_THEIRS = {
    Status.SUCCEEDED: "performed it",
    Status.DECLINED: "declined it, or took it back",
    Status.PENDING: "has it pending",
    Status.REQUIRES_ACTION: "has it waiting for the shopper",
    Status.ABSENT: "has no trace of it",
}
_NO_EFFECT = (Status.DECLINED, Status.ABSENT)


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
                    settled = [entry for entry in batch if not _is_in_flight(entry)]
                    self.counts["in progress"] += len(batch) - len(settled)
                    asked = lookups.operations(settled)
                    answers = threads.map(lambda pair: self.client.look_up(*pair), asked)
                    self._compare(provider, dict(zip(settled, answers, strict=True)))
                    done += len(batch)
                    self.progress(f"{provider.name} of {provider.merchant_id}: {done} of {total}")
            finally:
                threads.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for the batch.

    def _compare(self, provider: Provider, answers: dict[Entry, Answer | Unknown]) -> None:
        # Read again after the look-ups, since a worker may have moved on in the meantime.
        present = rows.by_id(Entry, (entry.key for entry in answers))
        legs = rows.by_id(Leg, (entry.payload.get("leg", "") for entry in answers))
        for entry, answer in answers.items():
            leg = legs.get(entry.payload.get("leg", ""))
            if isinstance(answer, Unknown):
                self._note("not checked", f"NOT CHECKED  {_name(entry, provider)}: {answer}")
            elif _has_moved(entry, present.get(entry.key, entry)):
                self.counts["in progress"] += 1
            elif difference := _difference(entry, answer, leg):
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


def _is_in_flight(entry: Entry) -> bool:
    """Whether it has been sent and has no final answer yet, so there is nothing to compare."""
    return bool(entry.claimed_at or (entry.state == State.LIVE and entry.first_sent_at))


def _difference(entry: Entry, answer: Answer, leg: Leg | None) -> str | None:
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
