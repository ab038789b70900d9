import io
import json

import pytest
from django.core.management import CommandError, call_command

from payments.merchants.models import Merchant
from payments.providers import drivers
from payments.providers.models import Provider

SETTINGS = {"base_url": "https://gifts.example/api/", "secret": "hush-hush"}


def run(*arguments):
    return json.loads(call_command(*arguments, stdout=io.StringIO()))


@pytest.fixture
def add_provider(bare_shop, monkeypatch):
    def add(settings=SETTINGS, name="gifts", kind="gift_card", driver="connector", merchant=None):
        text = settings if isinstance(settings, str) else json.dumps(settings)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return run(
            "add_provider", merchant or bare_shop.id, name, f"--kind={kind}", f"--driver={driver}"
        )

    return add


def test_a_new_merchants_key_works(transactional_db, client):
    made = run("create_merchant", " Café Müller ", "--time-zone", "america/new york")

    merchant = Merchant.objects.get(id=made["id"])
    assert (merchant.name, merchant.time_zone) == ("Café Müller", "America/New_York")
    headers = {"Authorization": f"Bearer {made['api_key']}"}
    assert client.get("/v1/sessions", headers=headers).status_code == 200


def test_an_unknown_time_zone_is_named(transactional_db):
    with pytest.raises(CommandError, match="'Paris' is not a time zone"):
        run("create_merchant", "Shop", "--time-zone", "Paris")


def test_a_providers_settings_are_stored_encrypted(add_provider):
    added = add_provider(name="Gifts", kind="Gift-Card", driver="Connector")

    provider = Provider.objects.get(name="gifts")
    assert added == {"id": provider.id, "notify_url": provider.notify_url}
    assert "hush" not in provider.settings.stored + repr(provider.settings)
    assert json.loads(provider.settings.reveal())["base_url"] == "https://gifts.example/api"
    with pytest.raises(CommandError, match="already has a provider named gifts"):
        add_provider()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"settings": "{secret: 1}"}, "not valid JSON"),
        ({"settings": {"secret": "s"}}, "base_url: This field is required"),
        ({"settings": {**SETTINGS, "secrets": "s"}}, "secrets: Unknown field"),
        ({"settings": {**SETTINGS, "secret": "a\nb"}}, "secret: Must be printable"),
        ({"settings": {**SETTINGS, "minimum_amount": {"EURO": 50}}}, "minimum_amount: Must be"),
        ({"driver": "titreo"}, "no driver 'titreo'. Choose from: connector"),
        ({"name": "house"}, "already has a provider named house"),
        ({"merchant": "mer_1"}, "no such merchant"),
    ],
)
def test_what_is_wrong_is_named(add_provider, wrong, message):
    with pytest.raises(CommandError, match=message):
        add_provider(**wrong)
    assert not Provider.objects.exists()


def test_a_changed_secret_is_used_from_the_next_call(add_provider, monkeypatch):
    added = add_provider()
    assert drivers.of(Provider.objects.get()).settings["secret"] == "hush-hush"

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"secret": "new"}')))
    assert run("change_provider", added["id"]) == added

    settings = drivers.of(Provider.objects.get()).settings
    assert (settings["secret"], settings["base_url"]) == ("new", "https://gifts.example/api")
