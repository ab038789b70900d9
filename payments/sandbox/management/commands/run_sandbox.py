import json
import secrets
import signal
import threading
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from payments.base.commands import address
from payments.sandbox.books import Books
from payments.sandbox.faults import Faults
from payments.sandbox.server import DEFAULT_SECRET, Sandbox


class Command(BaseCommand):
    help = "Run a simulated provider that speaks the connector protocol and moves no real money."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("--bind", type=address, default="127.0.0.1:8100", metavar="HOST:PORT")
        add("--secret", help="Default: sandbox-secret on loopback, and a random one elsewhere.")
        add("--public-url", help="Where a browser reaches the sandbox, if not at --bind.")
        add("--late-seconds", type=float, default=10, help="How long late changes take.")
        add("--no-deduplication", action="store_true", help="Perform a known key again.")
        add("--fault-rate", type=share, default=0, help="The share of calls to spoil, 0 to 1.")
        add("--seed", type=int, default=0, help="Seeds the choice of faults.")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            sandbox = Sandbox(
                options["bind"],
                books=Books(
                    late_seconds=options["late_seconds"],
                    deduplicate=not options["no_deduplication"],
                ),
                faults=Faults(rate=options["fault_rate"], seed=options["seed"]),
                secret=options["secret"] or default_secret(options["bind"][0]),
                public_url=options["public_url"],
            )
        except OSError as error:
            host, port = options["bind"]
            raise CommandError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        with sandbox:
            self.stdout.write(json.dumps(sandbox.settings))
            self.stdout.flush()
            self.stderr.write(f"Its dashboard: {sandbox.books.public_url}/dashboard", str)
            stop.wait()


def default_secret(host: str) -> str:
    """Whoever has the secret can make the sandbox call a URL, so a known one stays on loopback."""
    return DEFAULT_SECRET if host in ("127.0.0.1", "::1", "localhost") else secrets.token_urlsafe()


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)
