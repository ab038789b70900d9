"""Forms that were open at the same time, in two tabs or on two desks."""

import pytest

from backoffice.actions.base import ACTIONS
from backoffice.models import StaffAction
from intents.models import FeeRule
from payments.merchants.models import ApiKey
from payments.providers.models import Provider
from tests.support.driving import drain
from tests.support.shop import card, gift
from tests.support.staff import hire, words
from webhooks.models import Endpoint


def test_two_different_additions_are_both_made(admin, bare_shop, sandbox):
    typed = {"merchant": bare_shop.id, "kind": "card", "driver": "connector", **sandbox.settings}
    tabs = {name: admin.ask("add-provider") for name in ("first", "second")}

    for name, tab in tabs.items():
        assert f"Added the provider {name}" in words(admin.confirm(tab, name=name, **typed))

    assert set(Provider.objects.values_list("name", flat=True)) >= set(tabs)


def test_the_same_addition_is_made_once_whatever_came_between(admin, bare_shop, wallets):
    fee = {"merchant": bare_shop.id, "currency": "EUR", "channel": "TOP_UP", "timing": "PRE"}
    fee["to_account"] = wallets.open()
    first, second, third = (admin.ask("add-fee-rule") for _ in range(3))

    admin.confirm(first, **fee, fixed="1")
    admin.confirm(second, **fee, fixed="2")

    assert "Not done again" in words(admin.confirm(third, **fee, fixed="1", reason="Me too"))
    assert sorted(FeeRule.objects.values_list("fixed", flat=True)) == [100, 200]


def test_keys_for_two_purposes_are_two_keys(admin, bare_shop):
    tabs = {purpose: admin.ask("issue-key") for purpose in ("The till", "The web shop")}
    for purpose, tab in tabs.items():
        admin.confirm(tab, merchant=bare_shop.id, reason=purpose)

    assert ApiKey.objects.count() == 3


def test_a_different_refund_meanwhile_is_shown_and_can_be_added_to(team, shop, sandbox):
    paid = shop.pay(card())["id"]
    drain()
    ada, bea = team["administrator"], team["finance"]
    adas = ada.confirm(ada.ask("refund", paid), amount="10", preview="")
    beas = bea.confirm(bea.ask("refund", paid), amount="25", preview="")
    ada.confirm(adas, amount="10")

    again = bea.confirm(beas, amount="25")
    assert "Nothing was done yet. administrator did this meanwhile" in words(again)
    assert "Started a refund of €25.00" in words(bea.confirm(again, amount="25"))
    drain()
    assert sandbox.books.refunded() == 3500


@pytest.fixture
def endpoint(shop, receiver):
    body = {"url": receiver.url, "events": ["session.completed"]}
    return shop.post("/v1/webhook-endpoints", body)["id"]


def change_by_api(shop, endpoint, **changes):
    shop.ok("PATCH", f"/v1/webhook-endpoints/{endpoint}", changes)


def test_saving_a_url_keeps_a_change_to_the_events(admin, shop, endpoint, receiver):
    asked = admin.ask("change-endpoint", endpoint)
    change_by_api(shop, endpoint, events=["session.failed"], status="DISABLED")

    as_shown = {"status": "ACTIVE", "events": ["session.completed"]}
    admin.confirm(asked, **as_shown, url=f"{receiver.url}/new")

    saved = Endpoint.objects.get()
    assert (saved.url, saved.events) == (f"{receiver.url}/new", ["session.failed"])
    assert saved.status == "DISABLED"


def test_two_changes_to_one_field_are_shown_before_one_replaces_the_other(admin, shop, endpoint):
    asked, mine = admin.ask("change-endpoint", endpoint), ["session.expired"]
    change_by_api(shop, endpoint, events=["session.failed"])

    again = admin.confirm(asked, status="ACTIVE", events=mine)
    assert "Someone changed this to “session.failed”" in words(again)
    assert Endpoint.objects.get().events == ["session.failed"]

    admin.confirm(again, status="ACTIVE", events=mine)
    assert Endpoint.objects.get().events == mine


def test_a_change_of_roles_does_not_let_back_in_someone_who_was_shut_out(admin):
    sam = hire("sam", "viewer")
    stale = admin.ask("change-roles", sam.pk)
    admin.do("change-roles", sam.pk, roles=["viewer"])

    promotion = {"roles": ["finance"], "active": "on"}
    admin.confirm(admin.confirm(stale, **promotion), **promotion)

    sam.refresh_from_db()
    assert ([group.name for group in sam.groups.all()], sam.is_active) == (["finance"], False)


def test_a_bulk_preview_counts_what_it_takes_and_says_if_more_wait(admin, shop, monkeypatch):
    monkeypatch.setattr(ACTIONS["replay"], "max_targets", 2)
    for amount in (1000, 2000, 3000):
        shop.pay(gift(f"gift_undo_declined_{amount}"), card("card_decline"))
    drain()

    asked = admin.get("/admin/do/replay/", cause="refused")

    assert "applies to 2 of the 2 chosen. That is the most at one time" in words(asked)
    assert "done for 2 of 2" in words(admin.confirm(asked))
    assert StaffAction.objects.count() == 2
