"""The half of an outbox handler that is the same for every provider operation."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from outbox import rows
from outbox.handlers import Call, Handler, S
from outbox.models import Entry
from payments.providers import drivers, tries, work
from payments.providers.contract import Driver, Operation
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
        return [_call(*equipped) for equipped in self._equip(entries)]

    def operations(self, entries: list[Entry]) -> list[tuple[Driver, Operation]]:
        """The entries as their providers know them, for looking them up outside the worker."""
        return [(driver, work.operation(e, *tender)) for e, driver, tender in self._equip(entries)]

    def moves_money(self, entry: Entry) -> bool:
        return entry.action != work.Action.CHECK_BALANCE

    def _equip(self, entries: list[Entry]) -> list[tuple[Entry, Driver, Tender]]:
        providers = rows.by_id(Provider, (entry.destination for entry in entries))
        return [
            (entry, drivers.of(providers[entry.destination]), tender)
            for entry, tender in zip(entries, self.tenders(entries), strict=True)
        ]


def _call(entry: Entry, driver: Driver, tender: Tender) -> Call:
    if entry.action == work.Action.CHECK_BALANCE:
        wallet = tender.options.get("tender") == "wallet"
        return partial(tries.check_balance, driver, tender.token or "", wallet=wallet)
    return partial(tries.attempt, driver, work.operation(entry, *tender), entry)
