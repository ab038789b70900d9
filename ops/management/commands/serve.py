import os
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from ops import numbers, server
from payments.base.commands import address


class Command(BaseCommand):
    help = "Serve the API, the admin and the checkout pages, until SIGTERM."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--bind",
            type=address,
            default="127.0.0.1:8000",
            metavar="HOST:PORT",
            help="Default: %(default)s.",
        )
        parser.add_argument(
            "--workers",
            type=numbers.positive,
            # Capped, since a container sees all of its host's cores, and each worker has a pool.
            default=min(os.cpu_count() or 1, 4),
            metavar="N",
            help="Processes, each with WEB_THREADS threads. Default: one for each core, up to 4.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        host, port = options["bind"]
        server.serve(host, port, workers=options["workers"])
