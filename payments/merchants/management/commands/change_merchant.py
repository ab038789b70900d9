from argparse import ArgumentParser
from typing import Any

from outbox.db import units
from payments.base.commands import JsonCommand
from payments.merchants import operations


class Command(JsonCommand):
    help = "Changes a merchant's name or time zone, and prints both."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("merchant_id")
        parser.add_argument("--name", help="The name that shoppers see.")
        parser.add_argument("--time-zone", help="Where its days and months begin.")

    def run(self, **options: Any) -> dict[str, Any]:
        merchant_id = operations.get(options["merchant_id"]).id
        with units.begin("operator") as unit:
            merchant = operations.change(
                unit, merchant_id, name=options["name"], time_zone=options["time_zone"]
            )
        return {"id": merchant.id, "name": merchant.name, "time_zone": merchant.time_zone}
