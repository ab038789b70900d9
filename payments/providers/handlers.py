"""The half of an outbox handler that is the same for every provider operation."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from django.conf import settings

from outbox import http
from outbox.db import rows
from outbox.db.units import Unit
from outbox.handlers import Call, Handler, Result, S, Verdict
from outbox.models import Entry, RestoredSubject
from payments.base.encryption import WrongKey
from payments.base.errors import Refusal
from payments.providers import discrepancies, drivers, results, tries, work
from payments.providers.contract import Driver, Operation, Unknown
from payments.providers.models import Provider

_ON_HOLD = Result(Verdict.POSTPONE, "postponed", sent=False, retry_after=10)
_NOT_READY = Result(Verdict.POSTPONE, "postponed", sent=False, retry_after=1)


class Tender(NamedTuple):
    """What an operation needs that is too private for its entry's payload."""

    token: str | None
    options: Mapping[str, Any]
    ready: bool = True  # If not, the call is put off, and uses up no retry.
    pin: str | None = None
    has_fallback: bool = False  # Another provider can take it, if this one cannot be reached.
    fits: bool = True  # If not, it would give back money that the shopper has had already.


class ProviderHandler(Handler[S]):
    """Its results carry an `Answer` when the provider gave one, and None otherwise."""

    @abstractmethod
    def tenders(self, entries: list[Entry]) -> list[Tender]:
        """One for each entry, in order."""

    def prepare(self, entries: list[Entry]) -> list[Call]:
        return [job.postponement or job.call() for job in self._jobs(entries)]

    def calls(self, entries: list[Entry]) -> list[Call]:
        """As `prepare`, for recovery, whose own hold does not apply to it."""
        return [job.call() for job in self._jobs(entries)]

    def operations(self, entries: list[Entry]) -> list[tuple[Driver, Operation]]:
        """The entries as their providers know them, for looking them up outside the worker."""
        return [(drivers.of(job.provider), job.operation()) for job in self._jobs(entries)]

    def moves_money(self, entry: Entry) -> bool:
        return entry.action != work.Action.CHECK_BALANCE

    def on_look_up(self, unit: Unit, subject: S, entry: Entry, result: Result) -> None:
        if isinstance(result.answer, results.Contradiction):
            discrepancies.report(
                unit,
                merchant_id=entry.merchant_id,
                provider_id=entry.destination,
                subject=entry.subject,
                about=entry.key,
                reference=result.answer.reference,
                detail=result.detail,
            )

    def on_new_reference(self, unit: Unit, subject: S, entry: Entry) -> None:
        """Called when a person has corrected `entry.reference`, to update any copy of it."""

    def _jobs(self, entries: list[Entry]) -> list["_Job"]:
        providers = rows.by_id(Provider, (entry.destination for entry in entries))
        restored = rows.by_id(RestoredSubject, (entry.subject for entry in entries))
        return [
            _Job(e, providers[e.destination], tender, restored.get(e.subject))
            for e, tender in zip(entries, self.tenders(entries), strict=True)
        ]


class _Job(NamedTuple):
    """An entry, with all that its call needs."""

    entry: Entry
    provider: Provider
    tender: Tender
    restored: RestoredSubject | None

    @property
    def postponement(self) -> Call | None:
        # After the database went back in time, nothing is called until recovery has looked.
        if self.restored is not None and self.restored.stage == RestoredSubject.Stage.CHECKING:
            return lambda: _ON_HOLD
        return None if self.tender.ready else lambda: _NOT_READY

    def call(self) -> Call:
        entry, provider, tender, restored = self
        try:
            driver = drivers.of(provider)
        except WrongKey:
            raise
        except Exception as error:
            return partial(results.unknown, _without_secrets(error), sent=False)
        if entry.action == work.Action.CHECK_BALANCE:
            wallet = tender.options.get("tender") == "wallet"
            token = tender.token or ""
            return partial(tries.check_balance, driver, token, wallet=wallet, pin=tender.pin)
        facts = {"restored": bool(restored), "fits": tender.fits}
        call = partial(tries.attempt, driver, self.operation(), entry, **facts)
        if tender.has_fallback and not (entry.first_sent_at or restored):
            # A provider that drops packets refuses nothing, and would use up the whole deadline.
            return http.connect_timeout(settings.FALLBACK_AFTER_SECONDS)(call)
        return call

    def operation(self) -> Operation:
        tender = self.tender
        operation = work.operation(self.entry, tender.token, tender.options, pin=tender.pin)
        if self.restored:  # Drivers search from this time on, and the first copy is older.
            return replace(operation, created_at=min(operation.created_at, self.restored.since))
        return operation


def _without_secrets(error: Exception) -> Exception:
    """A driver's own errors may quote its settings."""
    safe = isinstance(error, Refusal | ImportError)
    return error if safe else Unknown(f"The driver raised {type(error).__name__}.")
