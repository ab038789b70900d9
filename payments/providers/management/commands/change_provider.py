from argparse import ArgumentParser
from typing import Any

from outbox.db import rows, units
from payments.base import ids
from payments.base.commands import JsonCommand
from payments.base.errors import not_found
from payments.providers import accounts
from payments.providers.management.settings_input import read_settings
from payments.providers.models import Provider


class Command(JsonCommand):
    help = "Replaces the settings named in a JSON object on standard input. null removes one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("provider_id")

    def run(self, **options: Any) -> dict[str, Any]:
        provider = rows.first(Provider, id=ids.clean(options["provider_id"]))
        if provider is None:
            raise not_found("provider")
        changes = read_settings()
        with units.begin("operator") as unit:
            accounts.change_settings(unit, provider.id, changes)
        return {"id": provider.id, "notify_url": provider.notify_url}
