"""The demo's merchant and member of staff."""

import secrets

from django.contrib.auth.models import User

from demo import home
from demo.stage import Stage
from outbox.db import units
from payments.merchants import operations as merchants
from payments.providers import accounts
from payments.providers.models import Kind
from payments.sandbox.server import Sandbox

STAFF = "admin"
PROVIDERS = {"gifts": Kind.GIFT_CARD, "cards": Kind.CARD, "bank": Kind.PAYOUT}


def open_for_business(sandbox: Sandbox) -> str:
    """Returns the API key of a merchant whose providers are all this sandbox."""
    with units.begin("demo") as unit:
        merchant = merchants.create(unit, "Demo shop")
        api_key = merchants.issue_key(unit, merchant)
    for name, kind in PROVIDERS.items():
        with units.begin("demo") as unit:
            accounts.add(
                unit, merchant.id, name, kind=kind, driver="connector", settings=sandbox.settings
            )
    return api_key


def hire_staff() -> str:
    """Returns the password, which is the same on every run, for a browser that has saved it."""
    password = home.remembered("password", lambda: secrets.token_hex(8))
    User.objects.create_superuser(STAFF, password=password)
    return password


def subscribe(stage: Stage) -> None:
    stage.receiver.secret = stage.post("/v1/webhook-endpoints", url=stage.receiver.url)["secret"]
