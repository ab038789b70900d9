from argparse import ArgumentParser
from typing import Any

from outbox.db import units
from payments.base.commands import JsonCommand
from payments.merchants import operations


class Command(JsonCommand):
    help = "Creates a merchant, and prints its id and its first API key."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="The name that shoppers see.")
        parser.add_argument("--time-zone", default="UTC", help="Where its days and months begin.")

    def run(self, **options: Any) -> dict[str, Any]:
        with units.begin("operator") as unit:
            merchant = operations.create(unit, options["name"], time_zone=options["time_zone"])
            return {"id": merchant.id, "api_key": operations.issue_key(unit, merchant)}
