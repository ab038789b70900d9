"""Mistakes in the set-up forms: each is named by its label, beside its field."""

import html
import json
import re

import pytest

from intents.models import FeeRule
from payments.ledger.models import Account
from payments.merchants.models import Merchant
from payments.providers.models import Provider
from tests.support.shop import Shop
from tests.support.staff import secret_on, words


def errors(page):
    found = re.findall(r'id="id_(\w+)_error">(.*?)<', page.text)
    return {name: html.unescape(message) for name, message in found}


@pytest.fixture
def fee(bare_shop, wallets):
    wallets.open(owner="Fees")
    where = {"merchant": bare_shop.id, "channel": "TOP_UP", "currency": "eur"}
    return where | {"timing": "POST", "to_account": "fees", "fixed": "1"}


def test_a_mistake_in_a_fee_is_beside_its_field(admin, fee):
    asked = admin.ask("add-fee-rule")
    for mistake, field, message in [
        ({"currency": "euro"}, "currency", "three-letter code"),
        ({"max_fee": "1,000"}, "max_fee", "no thousands separator"),
        ({"min_fee": "5", "max_fee": "2"}, "min_fee", "Must not be above “At most”."),
        ({"fixed": "9" * 14}, "fixed", "The most is €9,999,999,999.99."),
        ({"percent": "100,01"}, "percent", "less than or equal to 100"),
        ({"fixed": ""}, "fixed", "would be nothing"),
        ({"fixed": "0", "percent": "0"}, "fixed", "would be nothing"),
        ({"max_fee": "0"}, "max_fee", "would be nothing"),
        ({"to_account": "fes"}, "to_account", "no such wallet in EUR"),
    ]:
        found = errors(admin.confirm(asked, **fee | mistake))
        assert list(found) == [field]
        assert message in found[field]
    assert not FeeRule.objects.exists()


def test_a_fee_is_paid_to_a_wallet_by_its_owners_name_which_can_be_opened(admin, fee):
    assert "paid to Fees (EUR)" in admin.do("add-fee-rule", **fee)

    in_dollars = fee | {"currency": "USD", "open_wallet": "on"}
    assert "Nothing was done" in admin.do("add-fee-rule", **in_dollars, min_fee="2", max_fee="1")
    assert Account.objects.filter(currency="USD").count() == 0
    assert "paid to fees (USD)" in admin.do("add-fee-rule", **in_dollars)


def test_a_mistake_in_a_provider_is_beside_its_field(admin, shop, sandbox):
    typed = {"merchant": shop.id, "name": "new", "kind": "card", "driver": "connector"}
    asked = admin.ask("add-provider")
    for mistake, field in [
        ({"name": "cards"}, "name"),
        ({"base_url": "example.com"}, "base_url"),
        ({"secret": ""}, "secret"),
        ({"location_id": "L1"}, "location_id"),
        ({"other": '{"colour": "red"}'}, "other"),
        ({"minimum_amount": "50"}, "minimum_amount"),
    ]:
        page = admin.confirm(asked, **typed | sandbox.settings | mistake)
        assert list(errors(page)) == [field], words(page)
    assert "Enter “Secret” again" in words(page)


def test_minimums_are_typed_and_shown_as_amounts(admin, shop):
    cards = shop.providers["cards"].id

    shown = admin.do("change-provider", cards, minimum_amount="0,50 eur, JPY 50;1.5 USD")

    assert "Minimum amount €0.50, ¥50, $1.50" in shown
    assert 'value="0.50 EUR, 50 JPY, 1.50 USD"' in admin.ask("change-provider", cards).text
    admin.do("change-provider", cards, minimum_amount="")
    assert "minimum_amount" not in json.loads(Provider.objects.get(id=cards).settings.reveal())


def test_a_merchant_is_renamed_and_moved(admin, bare_shop):
    page = admin.confirm(admin.ask("change-merchant", bare_shop.id), name="Café", time_zone="Paris")
    assert list(errors(page)) == ["time_zone"]

    admin.do("change-merchant", bare_shop.id, name=" Café ", time_zone="europe/paris")

    assert list(Merchant.objects.values_list("name", "time_zone")) == [("Café", "Europe/Paris")]


def test_merchants_of_one_name_are_told_apart(admin):
    one, other, _ = Shop("Café"), Shop("Café"), Shop("Deli")

    for url in ("merchants/merchant/", "merchants/apikey/", "do/issue-key/"):
        page = admin.read(f"/admin/{url}")
        assert f"Café (…{one.id[-6:]})" in page
        assert f"Café (…{other.id[-6:]})" in page
        assert "Deli (" not in page


def test_a_merchants_staff_actions_include_its_keys(admin):
    first = secret_on(admin.confirm(admin.ask("add-merchant"), name="Café", time_zone="UTC"))
    merchant = Merchant.objects.get().id
    second = secret_on(admin.confirm(admin.ask("issue-key"), merchant=merchant))

    listed = admin.read("/admin/backoffice/staffaction/", merchant=merchant)

    assert f"ending {first[-4:]}" in listed
    assert f"ending {second[-4:]}" in listed


def test_a_new_install_says_to_add_a_merchant_first(admin):
    assert "Add a merchant first" in words(admin.ask("add-provider"))
