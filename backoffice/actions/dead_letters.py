"""What staff can do about work that the outbox gave up on."""

from copy import copy
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from backoffice import queue, show, wording
from backoffice.actions.base import Done, Terms
from backoffice.actions.entries import OnEntry
from backoffice.models import DeadLetter
from backoffice.roles import Right
from outbox import dead_letters, handlers
from outbox.db.units import Unit
from outbox.models import Cause, Entry, State
from payments.providers import resolutions, tries, work
from payments.providers.handlers import ProviderHandler


class OnDeadLetter(OnEntry):
    def obstacle(self, target: Entry, actor: str) -> str:
        if target.state != State.DEAD:
            return f"It is no longer a dead letter: it is {show.words(wording.standing(target))}."
        return self.unfit(target)

    def unfit(self, entry: Entry) -> str:
        return ""

    def list_url(self) -> str:
        return show.list_url(DeadLetter)


class InBulk(OnDeadLetter):
    most = 500

    def choose(self, query: QueryDict) -> list[str]:
        if "id" not in query and (cause := query.get("cause")) in Cause.values:
            return list(queue.ranked(cause).values_list("key", flat=True)[: self.most])
        return super().choose(query)


class Replay(InBulk):
    name, label, right = "replay", "Replay", Right.REPLAY

    def load(self, ids: list[str]) -> list[Entry]:
        """Notes on each operation whether the worker would send it, by the worker's own rule."""
        entries: list[Any] = super().load(ids)
        known = [e for e in entries if e.action in work.TYPES and e.action in handlers.registry]
        for handler, group in handlers.grouped(known).items():
            if isinstance(handler, ProviderHandler):
                for entry, operation in zip(group, handler.operations(group), strict=True):
                    replayed = copy(entry)
                    replayed.replayed_at = timezone.now()
                    vars(entry)["may_send"] = tries.may_send_again(*operation, replayed)
        return entries

    def preview(self, target: Entry, terms: Terms) -> list[str]:
        if target.cause == Cause.REFUSED:
            how = "will be sent as a new attempt, since the old one was refused for good"
        elif not hasattr(target, "may_send"):
            how = "will be sent again. It moves no money"
        elif target.may_send:
            how = "will be looked up, and may be sent: only if the provider has no trace of it"
        else:
            how = "will only be looked up. Nothing is sent, since that could move the money twice"
        return [f"The {wording.call(target)} for {target.subject} {how}."]

    def perform(self, unit: Unit, target: Entry, terms: Terms) -> Done:
        dead_letters.replay(unit, target.key, reason=terms["reason"])
        return Done(f"Replayed the {wording.call(target)}.")


class Check(InBulk):
    name, label, right = "check", "Check with provider", Right.CHECK

    def unfit(self, entry: Entry) -> str:
        return "" if entry.action in work.TYPES else "There is nothing to look up: replay it."

    def preview(self, target: Entry, terms: Terms) -> list[str]:
        return [f"The {wording.call(target)} for {target.subject} is looked up. Nothing is sent."]

    def perform(self, unit: Unit, target: Entry, terms: Terms) -> Done:
        dead_letters.check(unit, target.key, reason=terms["reason"])
        return Done(f"Asked for the {wording.call(target)} to be looked up.")


class Resolve(OnDeadLetter):
    name, label, right = "resolve", "Resolve", Right.RESOLVE
    grave = True

    def unfit(self, entry: Entry) -> str:
        if entry.action not in work.TYPES:
            return "Only work that moves money can be resolved."
        if entry.cause == Cause.REFUSED:
            return "Its answer is known: it was refused. Replay it, or repay it by hand."
        return ""

    def fields(self, target: Entry) -> dict[str, forms.Field]:
        outcomes = [("succeeded", "It succeeded"), ("declined", "It failed, or never arrived")]
        return {
            "outcome": forms.ChoiceField(
                label="The provider's final answer", choices=outcomes, widget=forms.RadioSelect
            ),
            "reference": forms.CharField(
                label="The provider's reference",
                required=False,
                max_length=255,
                help_text="Needed if it succeeded, or was sent less than a day ago.",
            ),
        }

    def preview(self, target: Entry, terms: Terms) -> list[str]:
        return [
            f"Enter the provider's final answer to the {wording.call(target)} ({target.key}).",
            "Paykeel will move money on the strength of it, as if the provider had sent it.",
            "Enter only what the provider has confirmed.",
        ]

    def perform(self, unit: Unit, target: Entry, terms: Terms) -> Done:
        outcome, reference = terms["outcome"], terms["reference"]
        proof = {"reference": reference, "reason": terms["reason"]}
        resolutions.resolve(unit, target.key, succeeded=outcome == "succeeded", **proof)
        named = f" ({reference})" if reference else ""
        return Done(f"Resolved the {wording.call(target)} as {outcome}{named}.")


class Repay(OnDeadLetter):
    name, label, right = "repay", "Repaid by hand", Right.RESOLVE
    grave = True

    def unfit(self, entry: Entry) -> str:
        refused = entry.cause == Cause.REFUSED
        return "" if refused else "Only a return that the provider refused can be repaid by hand."

    def fields(self, target: Entry) -> dict[str, forms.Field]:
        hint = "Of the bank transfer or the voucher that the shopper got."
        return {"reference": forms.CharField(max_length=255, help_text=hint)}

    def preview(self, target: Entry, terms: Terms) -> list[str]:
        return [
            f"Record that the {wording.call(target)} for {target.subject} was made another way.",
            "Nothing is sent. The shopper is no longer owed it, and Paykeel stops trying.",
        ]

    def perform(self, unit: Unit, target: Entry, terms: Terms) -> Done:
        resolutions.repay(unit, target.key, reference=terms["reference"], reason=terms["reason"])
        return Done(f"Recorded the {wording.call(target)} as made by hand ({terms['reference']}).")


class Discard(InBulk):
    name, label, right = "discard", "Discard", Right.REPLAY
    grave = True

    def unfit(self, entry: Entry) -> str:
        money = wording.moves_money(entry)
        return "It moves money, so it has to be replayed or resolved." if money else ""

    def preview(self, target: Entry, terms: Terms) -> list[str]:
        checks = target.action == work.Action.CHECK_BALANCE
        effect = "The payment goes on without that tender" if checks else "It moves no money"
        return [f"The {wording.call(target)} for {target.subject} is given up. {effect}."]

    def perform(self, unit: Unit, target: Entry, terms: Terms) -> Done:
        dead_letters.discard(unit, target.key, reason=terms["reason"])
        return Done(f"Discarded the {wording.call(target)}.")
