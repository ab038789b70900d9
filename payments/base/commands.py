"""The base of commands that run an operation and print what came of it."""

import json
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from payments.base.errors import Refusal


class JsonCommand(BaseCommand):
    requires_system_checks = ()

    def run(self, **options: Any) -> dict[str, Any]:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> str:
        try:
            return json.dumps(self.run(**options))
        except Refusal as refusal:
            raise CommandError(refusal.detail) from None
