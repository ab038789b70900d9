"""The half of an outbox handler that is the same for every provider operation."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from outbox.db import rows
from outbox.handlers import Call, Handler, S
from outbox.models import Entry, RestoredSubject
from payments.base.encryption import WrongKey
from payments.base.errors import Refusal
from payments.providers import drivers, results, tries, work
from payments.providers.contract import Driver, Operation, Unknown
from payments.providers.models import Provider


class Tender(NamedTuple):
    """What an operation needs that is too private for its entry's payload."""

    token: str | None
    options: Mapping[str, Any]


class ProviderHandler(Handler[S]):
    """Its results carry an `Answer` when the provider gave one, and None otherwise."""

    @abstractmethod
    def tenders(self, entries: list[Entry]) -> list[Tender]:
        """One for each entry, in order."""

    def prepare(self, entries: list[Entry]) -> list[Call]:
        return [equipped.call() for equipped in self._equip(entries)]

    def operations(self, entries: list[Entry]) -> list[tuple[Driver, Operation]]:
        """The entries as their providers know them, for looking them up outside the worker."""
        return [(drivers.of(it.provider), it.operation()) for it in self._equip(entries)]

    def moves_money(self, entry: Entry) -> bool:
        return entry.action != work.Action.CHECK_BALANCE

    def _equip(self, entries: list[Entry]) -> list["_Equipped"]:
        providers = rows.by_id(Provider, (entry.destination for entry in entries))
        doubts = rows.by_id(RestoredSubject, (entry.subject for entry in entries))
        return [
            _Equipped(e, providers[e.destination], tender, doubts.get(e.subject))
            for e, tender in zip(entries, self.tenders(entries), strict=True)
        ]


class _Equipped(NamedTuple):
    entry: Entry
    provider: Provider
    tender: Tender
    doubt: RestoredSubject | None

    def call(self) -> Call:
        entry, provider, tender, doubt = self
        try:
            driver = drivers.of(provider)
        except WrongKey:
            raise
        except Exception as error:
            # Raising would undo the whole claim, and so stop every other provider's work.
            return partial(results.unknown, _without_secrets(error), sent=False)
        if entry.action == work.Action.CHECK_BALANCE:
            wallet = tender.options.get("tender") == "wallet"
            return partial(tries.check_balance, driver, tender.token or "", wallet=wallet)
        return partial(tries.attempt, driver, self.operation(), entry, in_doubt=bool(doubt))

    def operation(self) -> Operation:
        operation = work.operation(self.entry, *self.tender)
        if self.doubt:  # Drivers search from this time on, and the first copy is older.
            return replace(operation, created_at=min(operation.created_at, self.doubt.since))
        return operation


def _without_secrets(error: Exception) -> Exception:
    """A driver's own errors may quote its settings."""
    safe = isinstance(error, Refusal | ImportError)
    return error if safe else Unknown(f"The driver raised {type(error).__name__}.")
