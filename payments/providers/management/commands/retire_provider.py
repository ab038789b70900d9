from argparse import ArgumentParser
from typing import Any

from outbox.db import units
from payments.base.commands import JsonCommand
from payments.merchants import operations as merchants
from payments.providers import accounts
from payments.providers.models import Kind


class Command(JsonCommand):
    help = "Stops new payments at a provider. Its unfinished work and its refunds still run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("merchant_id")
        parser.add_argument("name", help="The provider's name.")
        parser.add_argument("--undo", action="store_true", help="Reinstates it.")

    def run(self, **options: Any) -> dict[str, Any]:
        merchant = merchants.get(options["merchant_id"])
        change = accounts.reinstate if options["undo"] else accounts.retire
        with units.begin("operator") as unit:
            provider = change(unit, merchant.id, options["name"])
        default = accounts.ProviderSet(merchant.id).default_name(Kind(provider.kind))
        return {"id": provider.id, "retired": bool(provider.retired_at), "default": default}
