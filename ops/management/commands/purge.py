from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from ops import numbers, purge
from outbox import loop


class Command(BaseCommand):
    help = "Delete finished work, events and idempotency keys that are past their retention."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--batch-size", type=numbers.positive, default=500, metavar="N", help="Default: 500."
        )

    def handle(self, *args: Any, batch_size: int, **options: Any) -> None:
        deleted = purge.run(batch_size, loop.Stop.on_signal())
        self.stdout.write(f"Deleted {', '.join(f'{n} {what}' for what, n in deleted.items())}.")
