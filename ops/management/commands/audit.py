from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ops import audit


class Command(BaseCommand):
    help = "Check the promises against the database. Names each breach, and exits with 1 on any."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        if breaches := audit.run(self.stdout.write):
            raise CommandError(f"Breaches found: {breaches}.")
        self.stdout.write("No breach found.")
