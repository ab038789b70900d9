"""One run from start to verdict, and what it prints."""

import sys
import time
from collections import Counter
from functools import partial

from django.db import connection

from outbox.models import Try
from payments.sandbox.faults import Faults
from payments.sandbox.server import Sandbox
from tests.chaos import aftermath, pick_up
from tests.chaos.merchant import Merchant
from tests.chaos.provider import TimedBooks
from tests.chaos.shoppers import House
from tests.chaos.storm import Storm

_MERCHANTS = 3
_MOST_BREACHES = 30


def run(plant, options):
    began, books = time.monotonic(), TimedBooks()
    with Sandbox(books=books, faults=Faults(seed=options.seed), hang_seconds=2) as sandbox:
        calm, *houses = [
            House(Merchant(f"shop-{n}", plant.port, sandbox)) for n in range(_MERCHANTS + 1)
        ]
        connection.close()
        breaches = list(pick_up.across_a_crash(plant, calm.merchant, books))
        storm = Storm(plant, sandbox, houses, options)
        storm.blow(partial(_show_progress, options.payments, began))
        _say(began, "The faults have stopped. The work drains, and support replays dead letters.")
        plant.wait_until_at_work()
        replayed = aftermath.drain(sandbox)
        _say(began, "Judging.")
        found, counts = aftermath.judge(houses, books)
    breaches += storm.breaches + found
    breaches += [f"The {it.name} stopped by itself" for it in plant.services if not it.running]
    faults = sum((house.merchant.faults for house in houses), storm.faults)
    faults["calls whose worker never reported"] = Try.objects.filter(seconds=None).count()
    counts.update({("faults", name): times for name, times in faults.items()})
    counts.update(_support(replayed))
    _show_totals(counts)
    for breach in breaches[:_MOST_BREACHES]:
        print(f"BREACH {breach}")
    verdict = f"{len(breaches)} BREACHES" if breaches else "no breach"
    print(
        f"{options.payments:,} payments under {options.kills} kills and {options.crashes} database "
        f"crashes{', through PgBouncer,' if options.pgbouncer else ''} in "
        f"{time.monotonic() - began:.0f} s: {verdict}."
    )
    return breaches


def _support(replayed):
    counts = Counter(("support", f"{entry.action} replayed") for entry in replayed)
    helped = {entry.subject for entry in replayed if "event" not in entry.payload}
    counts["support", "payments that needed it"] = len(helped)
    return counts


def _show_progress(payments, began, dealt, faults):
    if dealt % max(1, payments // 20) == 0:
        kills = sum(times for name, times in faults.items() if name.endswith("killed"))
        crashes = faults["database crashes"]
        _say(began, f"{dealt:,} of {payments:,} payments, {kills} kills, {crashes} crashes")


def _say(began, words):
    print(f"{time.monotonic() - began:5.0f} s  {words}", file=sys.stderr, flush=True)


def _show_totals(counts):
    for heading in ("faults", "sessions", "refunds", "intents", "support", "judged"):
        print(f"\n{heading.capitalize()}")
        for (_, name), times in sorted(item for item in counts.items() if item[0][0] == heading):
            print(f"  {name:<44}{times:>9,}")
    print()
