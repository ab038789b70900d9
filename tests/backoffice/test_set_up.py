from django.contrib.auth.models import User
from django.test import Client

from backoffice.models import StaffAction
from payments.merchants.models import ApiKey, Merchant
from tests.support.driving import drain
from tests.support.shop import card
from tests.support.staff import hire, secret_on, words
from tests.support.wallets import p2p


def test_a_merchant_is_set_up_and_paid_without_a_shell(admin, bare_shop, sandbox, receiver):
    added = admin.confirm(admin.ask("add-merchant"), name="Café", time_zone="europe/paris")
    bare_shop.api_key = secret_on(added)
    mine = {"merchant": Merchant.objects.get(name="Café").id}
    provider = {"name": "Cards", "kind": "card", "driver": "connector", **sandbox.settings}
    admin.do("add-provider", **mine, **provider)
    signing = secret_on(admin.confirm(admin.ask("add-endpoint"), **mine, url=receiver.url))

    bare_shop.pay(card())
    drain()

    assert sandbox.books.taken() == 10000
    receiver.received[0].verify(signing)
    assert "no-store" in added["Cache-Control"]
    record = str(list(StaffAction.objects.values()))
    assert not [each for each in (bare_shop.api_key, signing, sandbox.secret) if each in record]

    admin.do("revoke-key", ApiKey.objects.get(**mine).id)
    assert bare_shop.refused("GET", "/v1/sessions") == (401, "unauthenticated")


def test_a_providers_secrets_never_come_back_out(admin, shop, sandbox):
    typed = {"secret": "hush-1", "webhook_secret": "hush-2", "other": '{"pin": "hush-3"}'}
    terms = {"merchant": shop.id, "name": "new", "kind": "card", "driver": "connector"}
    for mistake in ({}, {"name": ""}, {"other": '{"pin": hush-3'}):
        page = admin.confirm(admin.ask("add-provider"), **typed | terms | mistake)
        assert 'name="seen"' in page.text
        assert "hush" not in page.text

    cards = shop.providers["cards"].id
    assert "Enter the secret again" in admin.do("change-provider", cards, base_url=sandbox.url)


def test_fees_and_limits_are_typed_in_euros_and_checked_as_the_api_does(admin, wallets, bare_shop):
    payer, payee = wallets.open(10000), wallets.open()
    shared = {"merchant": bare_shop.id, "currency": " eur"}
    fee = shared | {"channel": "INTERNAL_P2P", "timing": "PRE", "to_account": payee}
    limit = shared | {"tier": "Standard", "period": "TRANSACTION", "action": "REFUSE"}

    assert "€0.25 + 1%" in admin.do("add-fee-rule", **fee, fixed="0,25", percent="1 %")
    admin.do("add-limit", **limit, max_amount="20")

    assert wallets.start(p2p(payer, payee, 1000))["pre_fee"] == 35
    assert wallets.refused(p2p(payer, payee, 2000)) == (422, "limit_exceeded")


def test_nobody_raises_their_own_rights(admin):
    root = hire("root", is_superuser=True)
    for action in ("change-roles", "reset-password", "reset-second-factor"):
        assert "Nobody changes their own" in words(admin.ask(action, admin.user.pk))
        assert "A superuser is managed" in words(admin.ask(action, root.pk))

    asked = admin.ask("add-staff")
    added = admin.confirm(asked, username="bea", roles=["support"], is_superuser="on")

    assert not User.objects.get(username="bea").is_superuser
    bea = Client()
    bea.post("/admin/login/", {"username": "Bea", "password": secret_on(added)})
    assert bea.get("/admin/").status_code == 200
    assert bea.get("/admin/auth/user/").status_code == 403
    assert "already has that name" in admin.do("add-staff", username="BEA")

    admin.do("change-roles", User.objects.get(username="bea").pk, roles=["support"])
    assert bea.get("/admin/").status_code == 302
