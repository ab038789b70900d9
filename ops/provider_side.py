"""Finds what a provider has and we do not, for `reconcile` and `recover`. It moves no money.

A movement of a known payment is left to the worker to adopt, by the read that a notification would
queue. A payment that has no row here cannot be adopted, so it is kept as a discrepancy.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from outbox.db import rows, units
from payments.providers import drivers, lookups, lost_payments, movements
from payments.providers.contract import (
    Change,
    Driver,
    Garbled,
    Movement,
    Payment,
    Unknown,
)
from payments.providers.models import Provider
from payments.sessions import loading, reconciliation
from payments.sessions.models import Leg, Session
from payments.sessions.outside import comparison, leg_records, reads
from payments.sessions.outside.differences import Kind

# A feed names one payment many times. Past this many, a repeat is read again, so memory stays flat.
_MAX_REMEMBERED = 50_000


class Outcome(Enum):
    IN_PROGRESS = auto()  # A worker is about to record the same thing.
    QUEUED = auto()  # The worker will adopt it.
    NEEDS_A_PERSON = auto()
    NOT_CHECKED = auto()
    GAP = auto()


class Finding(NamedTuple):
    outcome: Outcome
    text: str = ""


@dataclass
class Reader:
    """For one provider account."""

    driver: Driver
    client: lookups.Client
    threads: Executor
    actor: str
    _seen: set[str] = field(default_factory=set)

    def payments(self, legs: Sequence[Leg]) -> Iterator[Finding]:
        """Compares the movements of a batch of legs."""
        readable = [leg for leg in legs if reads.is_readable(leg)]
        sessions = rows.by_id(Session, (leg.session_id for leg in readable))
        before = [leg_records.load(sessions[leg.session_id], leg) for leg in readable]
        asked = [reads.payment_of(sessions[leg.session_id], leg) for leg in readable]
        for records, answer in zip(before, self.threads.map(self._read, asked), strict=True):
            yield from self._compare(sessions[records.leg.session_id], records, answer)

    def feed(
        self, since: datetime, *, skip: tuple[datetime, datetime] | None = None
    ) -> Iterator[Finding]:
        """Follows the changes from `since` until now, except of sessions made during `skip`."""
        provider, cursor = self.driver.provider, ""
        while True:
            page = self.client.ask(self.driver, self.driver.changes, cursor, since)
            if isinstance(page, Unknown):
                yield Finding(Outcome.NOT_CHECKED, f"The feed of {provider.name}: {page}")
                return
            if page.gap:
                yield Finding(
                    Outcome.GAP, f"The feed of {provider.name} does not reach that far back."
                )
            changes = movements.news(provider, page.changes)
            legs = [leg for leg in reads.legs_named(provider, changes) if self._is_new(leg.id)]
            if skip:
                made = rows.by_id(Session, (leg.session_id for leg in legs))
                legs = [x for x in legs if not skip[0] <= made[x.session_id].created_at < skip[1]]
            yield from self.payments(legs)
            for change in reconciliation.without_a_leg(provider, changes):
                if self._is_new(change.key):
                    yield from self._lost(change, since)
            if not page.more or page.cursor == cursor:
                return
            cursor = page.cursor

    def _read(self, payment: Payment) -> list[Movement | Garbled] | Unknown:
        return self.client.ask(self.driver, movements.read, self.driver, payment)

    def _compare(
        self,
        session: Session,
        before: leg_records.Records,
        answer: list[Movement | Garbled] | Unknown,
    ) -> Iterator[Finding]:
        name = f"{before.leg.id} ({session.id}, at {self.driver.provider.name})"
        if isinstance(answer, Unknown):
            yield Finding(Outcome.NOT_CHECKED, f"The movements of {name}: {answer}")
            return
        (leg,) = rows.select(Leg, id=before.leg.id)
        records = leg_records.load(session, leg)
        differences = comparison.compare(records, answer)
        if not differences:
            return
        with units.begin(self.actor) as unit:
            (locked,) = loading.lock(unit, id=session.id)
            reads.queue(unit, locked, locked.find_leg(leg.id) or leg, reason=self.actor)
        for kind, movement, detail, _ in differences:
            text = f"{movement.reference or 'A movement'} of {name}: {detail}"
            if kind is Kind.WAITING or records.state != before.state:
                yield Finding(Outcome.IN_PROGRESS)
            else:
                yield Finding(
                    Outcome.NEEDS_A_PERSON if kind is Kind.UNFIT else Outcome.QUEUED, text
                )

    def _lost(self, change: Change, since: datetime) -> Iterator[Finding]:
        at = f"at {self.driver.provider.name}"
        try:
            found = lost_payments.report(
                self.driver, self.client, change, since=since, actor=self.actor
            )
        except Unknown as error:
            yield Finding(Outcome.NOT_CHECKED, f"{change.key} ({at}) is not on record: {error}")
        else:
            if found:
                yield Finding(Outcome.NEEDS_A_PERSON, f"{found.reference} ({at}): {found.detail}")

    def _is_new(self, name: str) -> bool:
        if name in self._seen:
            return False
        if len(self._seen) >= _MAX_REMEMBERED:
            self._seen.clear()
        self._seen.add(name)
        return True


def open_account(
    provider: Provider, client: lookups.Client, threads: Executor, *, actor: str
) -> Reader | Finding:
    try:
        return Reader(drivers.of(provider), client, threads, actor)
    except Exception as error:  # One account's broken driver must not hold back the rest.
        why = f"The driver of {provider.name} ({provider.id}) does not start"
        return Finding(Outcome.NOT_CHECKED, f"{why}: {type(error).__name__}.")
