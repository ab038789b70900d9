"""One run from start to verdict, and what it prints."""

import sys
import time
from collections import Counter
from functools import partial

from django.db import connection

from outbox.models import RestoredSubject, Try
from payments.sandbox.faults import Faults
from payments.sandbox.server import Sandbox
from payments.sessions.models.sessions import OPEN
from tests.chaos import aftermath, pick_up
from tests.chaos.failovers import Failovers
from tests.chaos.merchant import Merchant
from tests.chaos.provider import TimedBooks
from tests.chaos.shoppers import House
from tests.chaos.storm import Storm

_MERCHANTS = 3
_MAX_BREACHES = 30


def run(plant, options):
    began, books = time.monotonic(), TimedBooks()
    with Sandbox(books=books, faults=Faults(seed=options.seed), hang_seconds=2) as sandbox:
        calm, *houses = [
            House(Merchant(f"shop-{n}", plant.port, sandbox)) for n in range(_MERCHANTS + 1)
        ]
        connection.close()
        failovers = Failovers(plant.postgres, calm.merchant) if options.cluster else None
        breaches = [] if failovers else list(pick_up.across_a_crash(plant, calm.merchant, books))
        storm = Storm(plant, sandbox, houses, options, failovers)
        storm.blow(partial(_show_progress, options.payments, began))
        _say(began, "The faults have stopped. The work drains, and support replays dead letters.")
        plant.wait_until_at_work()
        lifted = aftermath.lift_holds(sandbox)
        merchants = [house.merchant for house in houses]
        if failovers:
            aftermath.end_sessions(merchants, OPEN)
        replayed = aftermath.drain(sandbox, merchants)
        _say(began, "Judging.")
        found, counts = aftermath.judge(houses, books)
    breaches += storm.breaches + found
    if not failovers and RestoredSubject.objects.exists():
        breaches.append("A crash, which lost nothing, was taken for a restore")
    breaches += [f"The {it.name} stopped by itself" for it in plant.services if not it.running]
    faults = sum((house.merchant.faults for house in houses), storm.faults)
    faults["calls whose worker never reported"] = Try.objects.filter(seconds=None).count()
    counts.update({("faults", name): times for name, times in faults.items()})
    counts.update(_support(replayed))
    if failovers:
        counts["support", "payments held by a failover"] = RestoredSubject.objects.count()
        counts["support", "of which look-ups left to a person"] = lifted
    _show_totals(counts)
    if failovers:
        failovers.report()
    for breach in breaches[:_MAX_BREACHES]:
        print(f"BREACH {breach}")
    verdict = f"{len(breaches)} BREACHES" if breaches else "no breach"
    if failovers:
        restarts = sum(service.starts - 1 for service in plant.services)
        suffered = f"through {options.failovers} failovers, with {restarts} restarts,"
    else:
        suffered = f"under {options.kills} kills and {options.crashes} database crashes"
        suffered += ", through PgBouncer," if options.pgbouncer else ""
    print(
        f"{options.payments:,} payments {suffered} in {time.monotonic() - began:.0f} s: {verdict}."
    )
    return breaches


def _support(replayed):
    counts = Counter(("support", f"{entry.action} replayed") for entry in replayed)
    helped = {entry.subject for entry in replayed if "event" not in entry.payload}
    counts["support", "payments that needed it"] = len(helped)
    return counts


def _show_progress(payments, began, dealt, faults):
    if dealt % max(1, payments // 20) == 0:
        kills = sum(times for name, times in faults.items() if name.endswith("ers killed"))
        crashes = (
            faults["database crashes"] + faults["primaries killed"] + faults["primaries frozen"]
        )
        _say(
            began, f"{dealt:,} of {payments:,} payments, {kills} kills, {crashes} database failures"
        )


def _say(began, words):
    print(f"{time.monotonic() - began:5.0f} s  {words}", file=sys.stderr, flush=True)


def _show_totals(counts):
    for heading in ("faults", "sessions", "refunds", "disputes", "intents", "support", "judged"):
        print(f"\n{heading.capitalize()}")
        for (_, name), times in sorted(item for item in counts.items() if item[0][0] == heading):
            print(f"  {name:<44}{times:>9,}")
    print()
