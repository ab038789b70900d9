"""What staff can do about work that the outbox gave up on."""

from contextlib import suppress
from copy import copy
from typing import Any

from django.http import QueryDict
from django.utils import timezone

from backoffice import queue, show, subjects, wording
from backoffice.actions.base import Action, Done, Values
from backoffice.destinations import describe, described
from backoffice.models import DeadLetter
from backoffice.roles import Right
from outbox import dead_letters, handlers
from outbox.db.units import Unit
from outbox.models import Cause, Entry, State
from payments.base.encryption import WrongKey
from payments.providers import tries, work
from payments.providers.handlers import ProviderHandler


class OnEntry(Action[Entry]):
    """It is shown on the page of the payment that the entry is about, and leads back there."""

    model = Entry

    def subject(self, target: Entry) -> str:
        return target.subject

    def back(self, target: Entry) -> str:
        return subjects.url(target.subject) or super().back(target)


class OnDeadLetter(OnEntry):
    def unavailable_reason(self, target: Entry, actor: str) -> str:
        if target.state != State.DEAD:
            return f"It is no longer a dead letter: it is {show.words(wording.status(target))}."
        return self.unsuitable_reason(target)

    def unsuitable_reason(self, entry: Entry) -> str:
        """Why the action does not suit this kind of dead letter, if so."""
        return ""

    def list_url(self) -> str:
        return show.list_url(DeadLetter)


class InBulk(OnDeadLetter):
    max_targets = 500

    def choose(self, query: QueryDict) -> list[str]:
        """Those that are ticked, or else the whole group as it is filtered."""
        if "id" in query or query.get("cause") not in Cause.values:
            return super().choose(query)
        among = queue.DeadLetterFilters(query).dead_letters()
        return queue.ranked(str(query["cause"]), among, self.max_targets + 1)

    def load(self, ids: list[str]) -> list[Entry]:
        entries = super().load(ids)
        describe(entries)
        return entries


class Replay(InBulk):
    name, label, right = "replay", "Replay", Right.REPLAY
    waits_for = ("repay",)  # The shopper may have the money already.

    def unsuitable_reason(self, entry: Entry) -> str:
        if entry.cause == Cause.OVERDUE or (entry.cause == Cause.MISMATCH and entry.reference):
            # A replay would only start the long wait again, when nobody could resolve it, or forget
            # the mismatch, so that a look-up which names no amount would pass as a success.
            return "The provider has it, so there is nothing to send. Check with the provider."
        return str(described(entry).undeliverable)

    def load(self, ids: list[str]) -> list[Entry]:
        """Notes on each operation whether it may be sent, for its preview."""
        entries: list[Any] = super().load(ids)
        known = [e for e in entries if e.action in work.TYPES and handlers.knows(e)]
        for handler, group in handlers.grouped(known).items():
            if isinstance(handler, ProviderHandler):
                # A wrong key or a damaged payload. The worker says so, in the entry's tries.
                with suppress(WrongKey, TypeError, KeyError):
                    _note_may_send(handler, group)
        return entries

    def preview(self, target: Entry, values: Values) -> list[str]:
        if target.cause == Cause.REFUSED:
            how = "will be sent as a new attempt, since the old one was refused for good"
        elif target.action not in work.TYPES:
            how = "will be sent again. It moves no money"
        elif getattr(target, "gives_way", False):
            how = (
                "will be looked up, and not sent again: the shopper has had money another way. If "
                "the provider has no trace of it a day after its last send, a refund fails, and "
                "what is left of a return is sent in its place"
            )
        elif getattr(target, "may_send", True):
            how = "will be looked up, and may be sent: only if the provider has no trace of it"
        else:
            how = "will only be looked up. Nothing is sent, since that could move the money twice"
        return [f"The {wording.call(target)} for {target.subject} {how}.{_if_paused(target)}"]

    def perform(self, unit: Unit, target: Entry, values: Values) -> Done:
        dead_letters.replay(unit, target.key, reason=values["reason"])
        return Done(f"Replayed the {wording.call(target)}.")


class Check(InBulk):
    name, label, right = "check", "Check with provider", Right.CHECK

    def unsuitable_reason(self, entry: Entry) -> str:
        return "" if entry.action in work.TYPES else "There is nothing to look up: replay it."

    def preview(self, target: Entry, values: Values) -> list[str]:
        looked_up = f"The {wording.call(target)} for {target.subject} is looked up"
        if target.not_before and target.not_before > timezone.now():
            looked_up += f" on {show.moment(target.not_before)}, as the provider asked"
        return [f"{looked_up}. Nothing is sent.{_if_paused(target)}"]

    def perform(self, unit: Unit, target: Entry, values: Values) -> Done:
        dead_letters.check(unit, target.key, reason=values["reason"])
        return Done(f"Asked for the {wording.call(target)} to be looked up.")


class Discard(InBulk):
    name, label, right = "discard", "Discard", Right.REPLAY
    dangerous = True

    def unsuitable_reason(self, entry: Entry) -> str:
        money = wording.moves_money(entry)
        return "It moves money, so it has to be replayed or resolved." if money else ""

    def preview(self, target: Entry, values: Values) -> list[str]:
        checks = target.action == work.Action.CHECK_BALANCE
        effect = "The payment goes on without that tender" if checks else "It moves no money"
        return [f"The {wording.call(target)} for {target.subject} is given up. {effect}."]

    def perform(self, unit: Unit, target: Entry, values: Values) -> Done:
        dead_letters.discard(unit, target.key, reason=values["reason"])
        return Done(f"Discarded the {wording.call(target)}.")


def _if_paused(entry: Entry) -> str:
    return " It waits until the pause is lifted." if described(entry).paused else ""


def _note_may_send(handler: ProviderHandler[Any], entries: list[Any]) -> None:
    """Whether the worker would send each operation, by the worker's own rule."""
    operations, tenders = handler.operations(entries), handler.tenders(entries)
    for entry, operation, tender in zip(entries, operations, tenders, strict=True):
        replayed = copy(entry)
        replayed.replayed_at = timezone.now()
        entry.gives_way = not (tender.fits or entry.outcome)
        entry.may_send = tries.may_send_again(*operation, replayed)
