"""Every command that reads the whole database, on ten sessions and on a million."""

from collections.abc import Iterator
from datetime import timedelta

from benchmarks.bench import Bench
from benchmarks.results import Figure, Finding
from benchmarks.wide import programs, trade, worlds
from benchmarks.wide.programs import Run
from benchmarks.wide.worlds import World

_CRON_SECONDS = 1.5
_MAX_GROWTH = 1.5
_AUDIT_OF_A_DAY = "`audit`, of one day"
_SWEEP_OF_ACCOUNTS = "`sweep_expired --once`, with every provider account due"
# The past is twenty days long, so this is what a daily purge finds.
_A_DAY = {"ENTRY_RETENTION_DAYS": "19", "EVENT_RETENTION_DAYS": "19"}


def run(bench: Bench) -> Iterator[Finding]:
    few, many = (dict(_run_all(bench, world)) for world in worlds.both(bench))
    for name, large in many.items():
        value = f"{large} ({few[name]} on ten)"
        if "--once`, with nothing" in name:
            yield Figure(name, value, "about a second", large.seconds < _CRON_SECONDS)
        elif name == _AUDIT_OF_A_DAY:
            yield Figure.at_most(name, value, large.seconds, " s", must=5, aim=2)
        else:
            flat = large.megabytes < few[name].megabytes * _MAX_GROWTH
            yield Figure(name, value, "flat memory", flat)


def _run_all(bench: Bench, world: World) -> Iterator[tuple[str, Run]]:
    bench.use_database(world.name)
    trade.work()
    # The provider knows nothing of the copies, which are all older than this.
    real = [f"--since={world.began.isoformat()}", "--rate=1000"]
    yesterday = world.began - timedelta(days=1)
    for name, command, settings in (
        ("`run_outbox --once`, with nothing to do", ["run_outbox", "--once"], {}),
        (_SWEEP_OF_ACCOUNTS, ["sweep_expired", "--once"], {}),
        ("`sweep_expired --once`, with nothing to do", ["sweep_expired", "--once"], {}),
        ("`audit`", ["audit"], {}),
        (_AUDIT_OF_A_DAY, ["audit", f"--since={yesterday.isoformat()}"], {}),
        ("`reconcile`, of every account's latest operations", ["reconcile", *real], {}),
        ("`reencrypt`, with every secret current", ["reencrypt"], {}),
        ("`purge`, of one day in twenty", ["purge"], _A_DAY),
        ("`purge`, with nothing to do", ["purge"], {"ENTRY_RETENTION_DAYS": "30"}),
    ):
        # The full audit has just pushed the last day, which is usually cached, out of memory.
        times = 3 if name == _AUDIT_OF_A_DAY else 1
        runs = [programs.run(*command, **settings) for _ in range(times)]
        done = sorted(runs)[len(runs) // 2]
        bench.say(f"  {name}: {'; '.join(map(str, runs))}. {done.last_line}")
        yield name, done
