from argparse import ArgumentParser
from typing import Any

from outbox.db import units
from payments.base.commands import JsonCommand
from payments.merchants import operations as merchants
from payments.providers import accounts


class Command(JsonCommand):
    help = "Makes a provider the one of its kind that requests use when they name none."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("merchant_id")
        parser.add_argument("name", help="The provider's name, or house.")

    def run(self, **options: Any) -> dict[str, Any]:
        merchant = merchants.get(options["merchant_id"])
        with units.begin("operator") as unit:
            provider = accounts.make_default(unit, merchant.id, options["name"])
        return {"id": provider.id, "kind": provider.kind, "default": provider.name}
