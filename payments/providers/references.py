"""Checks a reference that a person types, and corrects one that was wrong.

Captures, releases and refunds name the reference of the operation before them, so a wrong one
leaves money that Paykeel cannot move.
"""

import re
import time
from dataclasses import dataclass, replace
from typing import Any, cast

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet, Value
from django.db.models.functions import Lower
from django.utils import timezone

from outbox import dead_letters, entries, handlers, http
from outbox.db import rows
from outbox.db.units import Unit
from outbox.dead_letters import NotApplicable
from outbox.models import UNFINISHED, Cause, Entry, Intervention, Pause, State
from outbox.worker import recording
from payments.base.encryption import WrongKey
from payments.base.errors import Refusal, invalid
from payments.base.text import storable
from payments.providers import drivers, lookups, results, web_calls, work
from payments.providers.contract import Answer, ReferenceFormat, Status, Type, Unknown
from payments.providers.handlers import ProviderHandler
from payments.providers.models import Provider

_NAMED_LATER = (Type.DEBIT, Type.AUTHORIZE, Type.CAPTURE)


@dataclass(frozen=True)
class Checked:
    reference: str
    note: str  # How far the provider confirmed it, for the record.
    answer: Answer | None = None  # The provider's own, if it agrees.


def format_of(entry: Entry) -> ReferenceFormat:
    """What the reference of this operation's success must be."""
    provider = rows.select(Provider, id=entry.destination)[0]
    try:
        formats = drivers.load(provider.driver).reference_formats
    except (Refusal, ImportError):  # Its driver is gone, and Resolve is the only way out.
        formats = {}
    return formats.get(work.TYPES[entry.action], ReferenceFormat())


def clean(entry: Entry, typed: str) -> str:
    """The reference of a success. An id is picked out of a pasted link or sentence."""
    wanted, reference = format_of(entry), typed.strip()
    if not reference:
        raise invalid("reference", "Give the reference that proves it.")
    if wanted.prefixes:
        found = {
            w for w in re.findall(r"\w+", reference, re.ASCII) if w.startswith(wanted.prefixes)
        }
        if len(found) != 1:
            raise invalid("reference", f"It must be {wanted.description}.")
        reference = found.pop()
    if work.TYPES[entry.action] in _NAMED_LATER and (other := _holder(entry, reference)):
        raise invalid("reference", f"That is the reference of another operation, in {other}.")
    return reference


def check(entry: Entry, typed: str, *, succeeded: bool, insist: bool = False) -> Checked:
    """Compares an outcome and its reference with what the provider says now. Call it in no unit.

    A provider's final answer cannot be overruled. If it has no trace of the operation, or has not
    decided, a person who knows better can `insist`. If it does not answer, nothing is checked.
    """
    reference = clean(entry, typed) if succeeded else typed.strip()
    answer = _look_up(entry)
    if answer is None:
        return Checked(reference, "It could not be checked with the provider.")
    same = answer.reference.casefold() in ("", reference.casefold())
    problem = results.mismatch(answer, entry)
    names_no_amount = answer.status is Status.SUCCEEDED and answer.amount is None
    if answer.status is Status.ABSENT:
        if not succeeded:
            return Checked(reference, "The provider has no trace of it.")
        doubt = "The provider has no trace of it."
    elif problem and entry.state == State.DEAD and entry.cause != Cause.MISMATCH:
        doubt = problem  # No try has reported it, so this person may not know.
    elif problem or (entry.cause == Cause.MISMATCH and names_no_amount):
        # Finance puts these right at the provider, whose answer may well stay as it was.
        if same or not succeeded or results.wrong_key(answer, entry.key):
            return Checked(reference, "The provider's own answer does not fit the request.")
        doubt = f"The provider's reference for it is {answer.reference}."
    elif answer.status in (Status.SUCCEEDED, Status.DECLINED):
        return _compare_final(answer, entry, reference, succeeded=succeeded, same=same)
    elif same or not reference:
        return Checked(
            reference and (answer.reference or reference), "The provider has it pending."
        )
    else:
        doubt = f"The provider has it as pending, under the reference {answer.reference}."
    if not insist:
        raise invalid("insist", f"{doubt} If you are sure of what you entered, tick this.")
    return Checked(reference, f"{doubt} It was entered all the same.")


def entered_by_hand() -> QuerySet[Entry]:
    """The finished operations whose outcome a person entered."""
    resolved = Intervention.objects.filter(
        subject=OuterRef("subject"), entry_key=OuterRef("key"), action="resolve"
    )
    return Entry.objects.filter(Exists(resolved), state=State.DONE)


def dependents(entry: Entry) -> list[Entry]:
    """The unfinished operations that name this one's reference."""
    others = rows.select(Entry, subject=entry.subject)
    originals = {e: payload.original_key for e in others if (payload := work.Payload.if_valid(e))}
    keys = {entry.key}
    # After a capture whose answer had no reference, refunds name the authorization's.
    keys |= {e.key for e, key in originals.items() if key == entry.key and not e.reference}
    naming = [e for e, key in originals.items() if key in keys and e.state in UNFINISHED]
    return sorted(naming, key=lambda other: other.key)


def correct(unit: Unit, key: str, typed: str, *, reason: str) -> list[Entry]:
    """Replaces a reference that was entered by hand, and returns the work that is tried again."""
    found = entered_by_hand().filter(key=key).first()
    if found is None:
        raise NotApplicable("Only a reference that was entered with Resolve can be corrected.")
    subject = recording.lock_subjects(unit, [found])[key]
    entry = unit.lock_one(Entry, key)
    reference = clean(entry, typed) if entry.outcome == Status.SUCCEEDED else typed.strip()
    if reference == entry.reference:
        raise invalid("reference", "That is the reference that it has now.")
    entry.reference = reference
    dead_letters.record_intervention(unit, entry, "correct", reason)
    cast("ProviderHandler[Any]", handlers.of(entry)).on_new_reference(unit, subject, entry)
    waiting = unit.lock(Entry, key=[other.key for other in dependents(entry)])
    for other in waiting:
        # It keeps its key: an earlier try may have worked, so `tries` decides whether to send.
        other.payload = {**other.payload, "original_reference": reference}
    unit.write()
    for other in waiting:
        if other.state == State.DEAD:
            dead_letters.replay(unit, other.key, reason=reason)
        else:
            entries.hint(unit, key=other.key)
    return waiting


def _look_up(entry: Entry) -> Answer | None:
    """By key, and never by a typed reference, which may be that of someone else's payment."""
    paused = rows.select(Pause, destination=[entry.destination, Pause.EVERYTHING])
    if paused or (entry.not_before and entry.not_before > timezone.now()):
        return None
    try:
        ((driver, operation),) = lookups.operations([entry])
    except (Refusal, ImportError, WrongKey):
        return None
    if entry.state == State.DONE:
        operation = replace(operation, reference="")
    deadline = time.monotonic() + settings.PROVIDER_TIMEOUT_SECONDS
    try:
        with web_calls.limited(driver.provider), http.deadline(deadline):
            answer = driver.look_up(operation)
    except (Unknown, http.NoReply):
        return None
    return replace(answer, reference=storable(answer.reference, 255))


def _compare_final(
    answer: Answer, entry: Entry, reference: str, *, succeeded: bool, same: bool
) -> Checked:
    if succeeded != (answer.status is Status.SUCCEEDED):
        said = "failed" if succeeded else "succeeded"
        named = f" ({answer.reference})" if answer.reference else ""
        raise invalid("outcome", f"The provider answers now, and says that it {said}{named}.")
    if succeeded and not same:
        raise invalid("reference", f"The provider's reference for it is {answer.reference}.")
    reference = answer.reference or reference
    note = results.shortfall(answer, entry) or "The provider confirms it."
    return Checked(reference, note, replace(answer, reference=reference))


def _holder(entry: Entry, reference: str) -> str | None:
    """The session of another operation of this kind, at this provider, that has this reference."""
    alike = Entry.objects.exclude(reference="").alias(lower=Lower("reference"))
    others = alike.filter(lower=Lower(Value(reference)), reference=reference).exclude(key=entry.key)
    found = others.filter(destination=entry.destination, action=entry.action)
    return found.values_list("subject", flat=True).first()
