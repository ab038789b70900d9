"""What the outbox asks of the apps above it, and the four things that a try can tell it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Generic, TypeVar

from outbox.db.units import Unit
from outbox.models import Cause, Entry

S = TypeVar("S")


class Verdict(Enum):
    DONE = auto()
    WAIT = auto()  # The other side is still deciding: ask later. It uses up no retry.
    RETRY = auto()
    DEAD = auto()


@dataclass(frozen=True, slots=True)
class Result:
    verdict: Verdict
    outcome: str  # One short word for the log, such as `succeeded` or `http_503`.
    detail: str = ""  # A sentence for support, with no secret in it.
    sent: bool = True  # False only if this try cannot have had an effect.
    reference: str = ""
    retry_after: float | None = None
    cause: Cause = Cause.REFUSED  # Of a DEAD verdict.
    watch: bool = False  # DONE, but it may yet be taken back: look again later.
    answer: Any = None  # Whatever the handler wants to see again in `record`.


Call = Callable[[], Result]


class Handler(ABC, Generic[S]):
    """Performs the entries of some actions, whose subjects are of type `S`."""

    # Background work gets at most half of the threads, so that it never holds up a payment.
    background = False
    # Work that locks more than its subject is recorded in a transaction of its own.
    alone = False

    @abstractmethod
    def prepare(self, entries: list[Entry]) -> list[Call]:
        """Reads what the calls need, inside the claim's transaction, and returns one per entry.

        Each call then runs on a thread, under a deadline, with no transaction open. For an entry
        that is not LIVE it must only look, and send nothing.
        """

    def lock(self, unit: Unit, entries: list[Entry]) -> Mapping[str, S]:
        """Locks the entries' subjects, and returns them by id."""
        return {}

    def record(self, unit: Unit, subject: S, entry: Entry, result: Result) -> None:
        """Takes in a try's result, if `lock` gave a subject. The entry is already up to date."""

    def give_up(self, unit: Unit, subject: S, entry: Entry) -> None:
        """Hears that the entry has just become a dead letter."""

    def do_without(self, unit: Unit, subject: S, entry: Entry) -> None:
        """Hears that the entry was discarded, so that nothing goes on waiting for its answer."""

    def moves_money(self, entry: Entry) -> bool:
        """Work that moves money is never discarded."""
        return True


registry: dict[str, Handler[Any]] = {}


def register(handler: Handler[Any], *actions: str) -> None:
    registry.update(dict.fromkeys(actions, handler))


def grouped(entries: list[Entry]) -> dict[Handler[Any], list[Entry]]:
    groups: dict[Handler[Any], list[Entry]] = {}
    for entry in entries:
        groups.setdefault(registry[entry.action], []).append(entry)
    return groups
