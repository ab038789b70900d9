import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from outbox import loop
from outbox.worker.runner import Worker

# How long a thread may keep the GIL. Only the one that records ever computes for long, and with
# Python's 5 ms every call that has its answer would keep waking to interrupt it.
_SWITCH_SECONDS = 0.05


class Command(BaseCommand):
    help = "Makes the calls that the outbox holds: to providers, and to webhook endpoints."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--once", action="store_true", help="Run what is due, with its follow-ups, and exit."
        )

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        worker, stop = Worker(), loop.Stop.on_signal()
        loop.tune_garbage_collector()
        loop.tune_scheduling()
        if once:
            worker.drain(stop)
        else:
            sys.setswitchinterval(_SWITCH_SECONDS)
            worker.run(stop)
        outcomes = ", ".join(f"{count} {word}" for word, count in worker.outcomes.most_common())
        self.stdout.write(f"Calls: {outcomes or 'none'}.")
