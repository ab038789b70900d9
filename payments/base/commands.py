"""What the management commands of several apps share."""

import json
from argparse import ArgumentTypeError
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from payments.base.errors import Refusal


class JsonCommand(BaseCommand):
    """Runs an operation, and prints what came of it."""

    requires_system_checks = ()

    def run(self, **options: Any) -> dict[str, Any]:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> str:
        try:
            return json.dumps(self.run(**options))
        except Refusal as refusal:
            raise CommandError(refusal.detail) from None


def address(text: str) -> tuple[str, int]:
    """Reads a `--bind` option."""
    host, _, port = text.strip().rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ArgumentTypeError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8000")
    return host.strip("[]"), int(port)
