"""What came of an episode, and how the runner prints it."""

import sys
from collections import Counter
from dataclasses import dataclass, field

from tests.simulation.world import PAYMENTS

_HEADINGS = ("sessions", "refunds", "disputes", "intents", "support", "faults")
_MAX_BREACHES = 10


@dataclass
class Outcome:
    seed: int
    harsh: bool
    breaches: list[str] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)  # By heading and name.
    journal: list[tuple] = field(default_factory=list)


def episode(outcome):
    print(journal(outcome), end="")
    if outcome.breaches:
        print(f"\n{failure(outcome)}", flush=True)


def journal(outcome):
    return "".join(f"{age:14.4f} {' '.join(map(str, words))}\n" for age, *words in outcome.journal)


def failure(outcome):
    replay = f"./run simulate --payments {PAYMENTS} --seed {outcome.seed} --journal"
    replay += " --harsh" * outcome.harsh
    lines = [f"Seed {outcome.seed} failed. To replay it: {replay}"]
    return "\n  ".join(lines + outcome.breaches[:_MAX_BREACHES])


def progress(done, episodes, failed, seconds):
    """One line that is rewritten on a terminal, and some twenty lines in a log."""
    live = sys.stderr.isatty()
    if live or done % max(1, episodes // 20) == 0:
        left = seconds / done * (episodes - done)
        line = f"{done * PAYMENTS:,} of {episodes * PAYMENTS:,} payments, {failed} seeds failed"
        print(f"{line}, {left:.0f} s left  ", end="\r" if live else "\n", file=sys.stderr)


def totals(counts, episodes, failed, seconds):
    for heading in _HEADINGS:
        print(f"\n{heading.capitalize():<72}")
        for (_, name), times in sorted(item for item in counts.items() if item[0][0] == heading):
            print(f"  {name:<44}{times:>9,}")
    verdict = f"{failed} of {episodes} seeds FAILED" if failed else "no breach"
    print(f"\n{episodes * PAYMENTS:,} payments in {seconds:.0f} s: {verdict}.")
