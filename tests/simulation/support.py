"""The staff who work through dead letters and reviews.

They press any button, wrong ones too, and rely on Paykeel to refuse those. What they never do is
lie: an answer that they enter is the provider's own.
"""

from contextlib import suppress

from django.db import OperationalError

from intents import operations
from intents.models import Intent
from outbox import dead_letters
from outbox.db import rows, units
from outbox.dead_letters import NotApplicable
from outbox.models import Cause, Entry, State
from payments.base.errors import Refusal
from payments.providers import resolutions
from payments.sessions import loading
from payments.sessions.models import Leg, RefundPart
from payments.sessions.models.refunds import OWED
from payments.sessions.refunding import failed_refunds
from tests.simulation.auditor.sessions import SETTLING
from tests.simulation.finance import Finance
from tests.simulation.operation import WAITING
from tests.simulation.world import HOUR, MINUTE

_REASON = "Asked the provider."
_OPENING = ("DEBIT_GIFT", "AUTHORIZE_PSP")
_UNDOING = {"CANCEL_GIFT": "cancel", "RELEASE_HOLD": "release", "REFUND": "refund"}


class Support:
    def __init__(self, world, providers):
        self.world = world
        self.providers = providers  # The outside ones, by Paykeel's id for them.
        self.helped = set()  # The sessions and intents that could not finish alone.
        self.discarded = set()  # The events that were given up on.
        self.actions = []
        self.finance = Finance(world, providers, self._count)

    def work(self):
        acts = [self._replay, self._resolve] * 3 + [self._check, self._repay, self._discard]
        while True:
            yield self.world.span(MINUTE, HOUR) + 2 * self.world.pause()
            self.finance.enter()
            for entry in rows.select(Entry, state=State.DEAD):
                if "event" not in entry.payload and entry.subject not in self.providers:
                    self.helped.add(entry.subject)
                for act in dict.fromkeys(self.world.random.sample(acts, 3)):
                    if self._try(act, entry):
                        break
            for intent in rows.select(Intent, status="MANUAL_REVIEW"):
                self._review(intent)
            for part in RefundPart.objects.filter(OWED).select_related("refund").order_by("id"):
                self._settle(part)

    def _settle(self, part):
        """Refunds it again, repays it by hand or waives it."""
        way = self.world.random.choice(["refund again", "refund by hand", "waive"])
        session_id, made = part.refund.session_id, None
        with suppress(Refusal, OperationalError), units.begin("staff") as unit:
            session = loading.lock_one(unit, session_id, merchant_id=part.merchant_id)
            owed = failed_refunds.owed(session)
            if not owed or any(leg.provider_id not in self.providers for leg, _ in owed):
                return
            if way == "waive":
                failed_refunds.waive(unit, session)
            elif way == "refund again":
                failed_refunds.refund_again(unit, session, reason=SETTLING)
            else:
                made = failed_refunds.repay(unit, session, reference="by hand", reason=SETTLING)
            self._count(way, session_id)
        for entry in rows.select(Entry, key=[it.key for it in made.parts] if made else []):
            self._hand_over(entry)

    def _review(self, intent):
        decide = self.world.random.choice([operations.approve] * 2 + [operations.reject])
        self.helped.add(intent.id)
        with suppress(Refusal, OperationalError):
            with units.begin("staff") as unit:
                decide(unit, intent.merchant_id, intent.id, reason="Looked into it.")
            self._count(decide.__name__, intent.id)

    def _try(self, act, entry):
        name = act.__name__.removeprefix("_")
        with suppress(NotApplicable, OperationalError), units.begin("staff") as unit:
            act(unit, entry)
        # After a failed commit, only looking again tells whether it went through.
        after = rows.first(Entry, key=entry.key)
        if after.state == State.REPAID:
            self._hand_over(entry)
        elif after.state == State.DISCARDED:
            self.discarded.add(entry.payload.get("event"))
            if entry.action == "READ_MOVEMENTS":
                self._reconcile(entry)
        done = (after.state, after.cause, after.hinted) != (entry.state, entry.cause, entry.hinted)
        if done:
            self._count(name, entry.key)
        return done

    def _reconcile(self, read):
        """A read that was discarded is a choice not to know, until `reconcile` queues it again."""
        provider = self.providers[read.destination.partition(":")[2]]
        for operation in provider.operations.values():
            if not operation.original and operation.key.endswith(read.payload["leg"]):
                provider.announce(operation)

    def _count(self, action, target):
        self.actions.append(action)
        self.world.note("support", action, target)

    def _replay(self, unit, entry):
        dead_letters.replay(unit, entry.key, reason=_REASON)

    def _check(self, unit, entry):
        dead_letters.check(unit, entry.key, reason=_REASON)

    def _discard(self, unit, entry):
        dead_letters.discard(unit, entry.key, reason=_REASON)

    def _repay(self, unit, entry):
        if not (provider := self.providers.get(entry.destination)):
            return
        if entry.action == "RELEASE_HOLD":
            known = rows.first(Leg, id=entry.payload["leg"]).amount_taken
            if provider.is_captured(entry.payload["original_key"], beyond=known):
                return  # It cannot all be released by hand, so "repaid" would be a lie.
        resolutions.repay(unit, entry.key, reference="by hand", reason=_REASON)

    def _resolve(self, unit, entry):
        if entry.destination not in self.providers:
            return
        provider = self.providers[entry.destination]
        truth = provider.truth(entry.key)
        if truth["status"] in WAITING:
            return
        if truth["status"] == "succeeded" and truth["amount"] != entry.payload["amount"]:
            if entry.cause != Cause.MISMATCH:
                return  # Neither "succeeded" nor "failed" would be true. A look-up will tell.
            if truth["amount"] < entry.payload["amount"] and entry.action in _OPENING:
                return  # Paykeel gives that back by itself, once it has heard.
            provider.put_right(entry.key)
        succeeded, reference = truth["status"] == "succeeded", truth.get("reference", "")
        answer = {"succeeded": succeeded, "captured": "captured" in truth, "reference": reference}
        resolutions.resolve(unit, entry.key, **answer, reason=_REASON)

    def _hand_over(self, entry):
        request = {"key": f"hand:{entry.key}", "type": _UNDOING[entry.action], "by_hand": True}
        self.providers[entry.destination].do_by_hand({**entry.payload, **request})
