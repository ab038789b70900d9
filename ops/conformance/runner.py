"""Runs each check that the plan allows, and reports as it goes."""

from collections import Counter
from collections.abc import Callable

from ops.conformance.answers import Broken, Unreachable
from ops.conformance.checks import CHECKS, Check
from ops.conformance.connector import Connector
from ops.conformance.giving_back import give_back
from ops.conformance.plan import Plan, Target


def run(target: Target, plan: Plan, say: Callable[[str], None]) -> Counter[str]:
    """Returns how many checks `passed`, `failed` and were `skipped`, and how much is `left`."""
    connector = Connector(target, plan)
    tally: Counter[str] = Counter()
    for check in CHECKS:
        if reason := _reason_to_skip(check, connector):
            tally["skipped"] += 1
            say(f"skip  {check.run.__doc__} ({reason})")
            continue
        try:
            check.run(connector)
        except Broken as broken:
            tally["failed"] += 1
            say(f"FAIL  {check.run.__doc__}\n      {broken}")
            if isinstance(broken, Unreachable):
                break
        else:
            tally["passed"] += 1
            say(f"ok    {check.run.__doc__}")
        finally:  # Also on Ctrl-C.
            for problem in give_back(connector):
                tally["left"] += 1
                say(f"LEFT  {problem}")
    return tally


def _reason_to_skip(check: Check, connector: Connector) -> str | None:
    if check.needs and not getattr(connector.plan, check.needs):
        return f"needs --{check.needs.replace('_', '-')}"
    if check.repeats_keys and not connector.target.deduplicates:
        return "key_lifetime_seconds is 0"
    return None
