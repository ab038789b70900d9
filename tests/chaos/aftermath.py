"""Once the faults have stopped: the work drains, support helps it, and the auditor judges."""

import subprocess
import time
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta

from django.db.models import F, Q
from django.utils import timezone

from intents.models import Intent
from outbox import dead_letters
from outbox.db import units
from outbox.models import UNFINISHED, Cause, Entry, State
from payments.cashbook import tenders
from payments.providers import restored, tries
from payments.providers.models import ChangeFeed, Discrepancy
from payments.sandbox.records import BadRequest
from payments.sessions import recovery
from payments.sessions.models import Session
from tests.chaos.processes import wait_for
from tests.chaos.provider import LATE_SECONDS
from tests.simulation import auditor
from tests.simulation.auditor.evidence import ENDED, PAID, Evidence
from tests.simulation.auditor.wallets import FINAL
from tests.simulation.histories import added_legs
from tests.support.commands import MANAGE

_STALL_SECONDS = 60


def lift_holds(sandbox):
    """As an operator would who knows that the standby was synchronous. Returns how many."""
    break_silences(sandbox)  # A payment stays on hold for as long as its look-up gets no answer.
    checking = restored.on_hold().filter(stage=restored.Stage.CHECKING)
    wait_for(lambda: not checking.exists(), "the look-ups after a failover", seconds=600)
    for findings in restored.on_hold().values_list("findings", flat=True):
        if "may have been paid with tenders" not in findings or "\n" in findings:
            print(f"Unexpected finding: {findings}")
    with units.begin("staff") as unit:
        return recovery.lift_holds(unit, restored.on_hold())


def end_sessions(merchants, statuses):
    """Their shoppers gave up while a hold or a dead letter stood in the way of a cancel."""
    for merchant in merchants:
        for session in Session.objects.filter(merchant_id=merchant.id, status__in=statuses):
            path = f"/v1/sessions/{session.id}"
            if not merchant.post(f"{path}/cancel"):
                merchant.post(f"{path}/capture", {"amount": 0})  # A parcel has left.


def drain(sandbox, merchants):
    """Returns the dead letters that support replayed. What never ends is left for the auditor."""
    replayed = _run_to_rest(sandbox, merchants)
    time.sleep(LATE_SECONDS)
    for operation in sandbox.books.operations():
        if operation.code == "returned":  # Its notice may have met a dead server: repeat it.
            sandbox.notifier.notify(operation)
    sandbox.notifier.flush()
    replayed += _run_to_rest(sandbox, merchants)
    # Only the feeds tell of what was done outside with no notification. A read that ends after
    # this moment may have begun before it, so wait for the next one too.
    for _ in range(2):
        behind = ChangeFeed.objects.exclude(read_at__gt=timezone.now())
        wait_for(lambda behind=behind: not behind.exists(), "the providers' feeds", seconds=120)
    return replayed + _run_to_rest(sandbox, merchants)


def judge(houses, books):
    """Every breach, and how many objects ended in each status."""
    breaches, counts, lines = list(books.violations), Counter(), books.for_the_auditor()
    commands = {
        name: subprocess.Popen(
            [*MANAGE, name, *options], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        for name, *options in (["audit"], ["reconcile", "--rate", "10000"])
    }
    try:
        for house in houses:
            evidence = _gather(house, *lines)
            breaches += auditor.judge(evidence)
            for kind in ("sessions", "refunds", "disputes", "intents"):
                for it in getattr(evidence, kind):
                    counts[kind, it["status"]] += it.get("reference") not in house.wallets
            for it in evidence.operations:
                if it.outside:
                    counts["faults", f"done outside: {it.type}"] += 1
            counts["judged", "events, each delivered"] += len(evidence.feed)
            counts["judged", "operations in the sandbox's books"] += len(evidence.operations)
        for name, command in commands.items():
            output = command.communicate()[0].strip()
            print(f"{name}: {output.splitlines()[-1]}", flush=True)
            if command.returncode:
                breaches.append(f"`{name}` failed: {output[-2000:]}")
    finally:
        for command in commands.values():
            command.kill()
    return breaches, counts


def _run_to_rest(sandbox, merchants):
    replayed, least, deadline = [], float("inf"), float("inf")
    while (left := _unfinished()) and time.monotonic() < deadline:
        if left < least:
            least, deadline = left, time.monotonic() + _STALL_SECONDS
        break_silences(sandbox)
        end_sessions(merchants, [Session.Status.AUTHORIZED])
        let_a_day_pass()
        for entry in Entry.objects.filter(state=State.DEAD):
            if refund_at_provider(sandbox, entry):
                continue
            with suppress(dead_letters.NotApplicable):  # A notification settled it first.
                with units.begin("support") as unit:
                    dead_letters.replay(unit, entry.key, reason="The faults have stopped.")
                replayed.append(entry)
        time.sleep(0.5)
    return replayed


def refund_at_provider(sandbox, entry):
    """A card that declines every refund also declines the undo of an outside capture, for ever."""
    if (entry.action, entry.cause) != ("REFUND", Cause.REFUSED) or "refund" in entry.payload:
        return False
    with suppress(BadRequest):  # It has been refunded, and Paykeel is about to hear.
        sandbox.books.outside.refund(entry.payload["original_key"], entry.payload["amount"])
    return True


def let_a_day_pass():
    """A lost refund that no longer fits waits that long for its request, and chaos cannot."""
    now = timezone.now()
    Entry.objects.filter(
        action__in=["REFUND", "CANCEL_GIFT"],
        state=State.LIVE,
        outcome="",
        claimed_at=None,
        due_at__gt=now + timedelta(minutes=10),
        last_sent_at__lt=now - timedelta(seconds=LATE_SECONDS),
    ).update(due_at=now, last_sent_at=F("last_sent_at") - tries.MAX_IN_FLIGHT)


def break_silences(sandbox):
    for operation in sandbox.books.operations():
        if operation.silent:
            sandbox.books.break_silence(operation.reference)


def _unfinished():
    """Counted along the way that work moves, so that none slips between two counts."""
    soon = timezone.now() + timedelta(hours=1)  # Refunds and payouts are watched for weeks.
    work = Entry.objects.filter(Q(state__in=UNFINISHED) | Q(due_at__lt=soon))
    return (
        Session.objects.exclude(status__in=PAID + ENDED).count()
        + Intent.objects.exclude(status__in=FINAL).count()
        + work.exclude(action="READ_CHANGES", state=State.LIVE).count()  # Feeds never end.
    )


def _report(merchant):
    """One sandbox keeps all the providers' books, so only their total can be compared."""
    rows = [vars(it) for it in tenders.summary(merchant.id, "EUR", date.min, date.max)]
    return [row | {"provider": None} for row in rows if row["provider"] != "house"]


def _gather(house, operations, disputes):
    merchant, own = house.merchant, f"{house.merchant.name}:"
    shown = Discrepancy.objects.filter(merchant_id=merchant.id, closed_at=None)
    return Evidence(
        orders=merchant.orders,
        fees=house.fees,
        cap=None,
        issued=house.cards,
        operations=[it for it in operations if it.order.startswith(own)],
        chargebacks=[it for it in disputes if it.payment.order.startswith(own)],
        lapses=set(),
        sent=set(),
        nonsense=[],
        unreported=set(),
        disputes=merchant.everything("disputes"),
        **added_legs(),
        offers={},
        discrepancies=list(shown.values_list("reference", "detail")),
        sessions=merchant.everything("sessions"),
        refunds=merchant.everything("refunds"),
        intents=merchant.everything("intents"),
        accounts=merchant.everything("accounts"),
        gift_cards=merchant.everything("gift-cards"),
        feed=merchant.feed(),
        movements=merchant.everything("movements"),
        report=_report(merchant),
        told=merchant.told,
        deliveries=merchant.receiver.log,
        discarded=set(),
        complaints=merchant.complaints + merchant.receiver.complaints,
    )
