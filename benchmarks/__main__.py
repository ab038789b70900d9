"""`./run benchmark`: runs the scenarios in turn, and prints their figures as Markdown."""

import argparse
import signal
import sys
from importlib import import_module

from benchmarks import report, scenarios
from benchmarks.bench import Bench, Options
from benchmarks.checks import NotDone
from benchmarks.results import Finding
from ops.errors import CannotRun


def main() -> int:
    names, options = _parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    findings: list[Finding] = []
    failures = 0
    with Bench.open(options) as bench:
        for number, name in enumerate(names, 1):
            bench.say(f"{name} ({number} of {len(names)})")
            try:
                # Imported only now, since a scenario may import Paykeel's models.
                findings += import_module(f"{scenarios.__name__}.{name}").run(bench)
            except NotDone as error:
                failures += 1
                bench.say(f"{name} FAILED: {error}")
        print(report.markdown(findings, options))
    return 1 if failures else 0


def _parse() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(
        prog="./run benchmark",
        description="Time Paykeel and its peers, on a database and a stub provider of its own.",
        epilog=f"By default: {', '.join(scenarios.DEFAULT)}. "
        f"Only when named, or with `all`: {', '.join(scenarios.LONG)}.",
    )
    parser.add_argument("names", nargs="*", metavar="SCENARIO", type=str.lower)
    parser.add_argument("--quick", action="store_true", help="A smoke run, on a tenth of the work.")
    parser.add_argument("--rounds", type=int, help="Runs of each side. Default: 3.")
    parser.add_argument("--minutes", type=float, help="The length of `steady`. Default: 10.")
    asked = parser.parse_args()
    known = [*scenarios.DEFAULT, *scenarios.LONG]
    names = [name.replace("-", "_") for name in asked.names]
    if unknown := set(names) - {*known, "all"}:
        parser.error(f"there is no scenario {min(unknown)!r}: choose from {', '.join(known)}, all")
    if any(number is not None and not number > 0 for number in (asked.rounds, asked.minutes)):
        parser.error("--rounds and --minutes must be above 0")
    options = Options(
        quick=asked.quick,
        rounds=asked.rounds or (1 if asked.quick else 3),
        minutes=asked.minutes or (0.3 if asked.quick else 10),
    )
    return known if "all" in names else names or scenarios.DEFAULT, options


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CannotRun as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
