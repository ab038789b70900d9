"""`./run chaos`: real payments through real processes, while those processes are being killed."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from ops.errors import CannotRun
from tests.chaos.plant import Plant


def main():
    options = _parse()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    home = Path(tempfile.mkdtemp(prefix="paykeel-chaos-"))
    try:
        with Plant(home, pgbouncer=options.pgbouncer, cluster=options.cluster) as plant:
            from tests.chaos import trial  # It needs Django, which the plant has just set up.

            breaches = trial.run(plant, options)
    except CannotRun as error:
        print(f"{error}\nThe logs are in {home}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        shutil.rmtree(home)
        return 130
    if breaches:
        print(f"The database and the logs are in {home}.")
        return 1
    shutil.rmtree(home)
    return 0


def _parse():
    parser = argparse.ArgumentParser(prog="./run chaos", description=__doc__)
    add = parser.add_argument
    add("--payments", type=_count, default=1000, metavar="N", help="Default: 1000.")
    add("--kills", type=_count, metavar="N", help="Default: one for every 50 payments.")
    add("--crashes", type=_count, metavar="N", help="Of PostgreSQL. Default: one for every 1000.")
    add("--seed", type=int, default=1, metavar="S", help="Picks the payments and the faults.")
    add("--pgbouncer", action="store_true", help="Go through PgBouncer, in transaction mode.")
    add("--cluster", action="store_true", help="Run on the three nodes of deploy/patroni.")
    add("--failovers", type=_count, metavar="N", help="With --cluster. Default: one for every 500.")
    options = parser.parse_args()
    if options.cluster:
        if options.pgbouncer or options.crashes:
            parser.error("--cluster does not go with --pgbouncer or --crashes")
        options.kills, options.crashes = options.kills or 0, 0
        if options.failovers is None:
            options.failovers = max(2, options.payments // 500)
    elif options.failovers:
        parser.error("--failovers needs --cluster")
    if options.kills is None:
        options.kills = options.payments // 50
    if options.crashes is None:
        options.crashes = options.payments // 1000
    return options


def _count(text):
    if (number := int(text.replace(",", ""))) < 0:
        raise argparse.ArgumentTypeError("it cannot be negative")
    return number


def _interrupt(*_):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # A second Ctrl-C must not cut the tidying short.
    raise KeyboardInterrupt


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    os._exit(status)  # Shoppers who were interrupted are still waiting for a server.
