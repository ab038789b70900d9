from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ops import keys, numbers


class Command(BaseCommand):
    help = "Re-encrypt every stored secret under the first of ENCRYPTION_KEYS, beside live traffic."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--batch-size", type=numbers.positive, default=500, metavar="N", help="Default: 500."
        )

    def handle(self, *args: Any, batch_size: int, **options: Any) -> None:
        total: Counter[str] = Counter()
        for field in keys.encrypted_fields():
            counts = +keys.reencrypt(field, batch_size)
            done = ", ".join(f"{count} {what}" for what, count in counts.items())
            self.stdout.write(f"{field}: {done or 'nothing to do'}")
            total += counts
        if lost := total[keys.UNREADABLE]:
            raise CommandError(f"No key in ENCRYPTION_KEYS opens {lost} secrets. Put theirs back.")
        if busy := total[keys.BUSY]:
            raise CommandError(f"{busy} secrets were in use. Keep the old key, and run this again.")
        self.stdout.write("Every secret is under the newest key.")
