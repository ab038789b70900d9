from argparse import ArgumentParser
from typing import Any

from outbox.db import units
from payments.base.commands import JsonCommand
from payments.merchants import operations as merchants
from payments.providers import accounts
from payments.providers.management.settings_input import read_settings
from payments.providers.models import Kind


class Command(JsonCommand):
    help = "Adds a provider account. Reads its settings, as a JSON object, from standard input."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("merchant_id")
        parser.add_argument(
            "name", help="What requests call it. The first of a kind is the default."
        )
        parser.add_argument("--kind", required=True, type=_word, choices=Kind.values)
        parser.add_argument("--driver", required=True)

    def run(self, **options: Any) -> dict[str, Any]:
        merchant = merchants.get(options["merchant_id"])
        settings = read_settings()
        with units.begin("operator") as unit:
            provider = accounts.add(
                unit,
                merchant.id,
                options["name"],
                kind=Kind(options["kind"]),
                driver=options["driver"],
                settings=settings,
            )
        return {"id": provider.id, "notify_url": provider.notify_url}


def _word(text: str) -> str:
    return text.strip().lower().replace("-", "_")
