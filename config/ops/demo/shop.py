"""The demo's merchant and member of staff: made on the first run, and found again on later ones."""

import secrets

from django.contrib.auth.models import User

from config.ops.demo import home
from config.ops.demo.receiver import PATH
from config.ops.demo.stage import Stage
from outbox import units
from payments.merchants import operations as merchants
from payments.providers import accounts
from payments.providers.models import Kind, Provider
from payments.sandbox.server import Sandbox

STAFF = "admin"
PROVIDERS = {"gifts": Kind.GIFT_CARD, "cards": Kind.CARD, "bank": Kind.PAYOUT}


def open_for_business(sandbox: Sandbox) -> str:
    """Returns the API key of a merchant whose providers are all this sandbox."""
    api_key = home.remembered("api_key", _new_merchant)
    while not (key := merchants.authenticate(api_key)):  # It was revoked since the last run.
        api_key = _new_merchant()
        home.remember("api_key", api_key)
    known = {each.name: each.id for each in Provider.objects.filter(merchant_id=key.merchant_id)}
    for name, kind in PROVIDERS.items():
        with units.begin("demo") as unit:
            if name in known:
                accounts.change_settings(unit, known[name], sandbox.settings)
            else:
                accounts.add(
                    unit,
                    key.merchant_id,
                    name,
                    kind=kind,
                    driver="connector",
                    settings=sandbox.settings,
                )
    return api_key


def hire_staff() -> str:
    """Returns the password."""
    password = home.remembered("password", lambda: secrets.token_hex(8))
    if not User.objects.filter(username=STAFF).exists():
        User.objects.create_superuser(STAFF, password=password)
    return password


def subscribe(stage: Stage) -> None:
    """Send the shop's webhooks to this run's receiver, in place of the last run's."""
    for endpoint in stage.get("/v1/webhook-endpoints")["results"]:
        if endpoint["url"].endswith(PATH):
            stage.call("DELETE", f"/v1/webhook-endpoints/{endpoint['id']}")
    stage.receiver.secret = stage.post("/v1/webhook-endpoints", url=stage.receiver.url)["secret"]


def _new_merchant() -> str:
    with units.begin("demo") as unit:
        return merchants.issue_key(unit, merchants.create(unit, "Demo shop"))
