"""Whole payments through the API and the worker, judged by the providers' books."""

import json
from datetime import timedelta

import pytest
from django.test import Client

from outbox.models import Entry, State
from tests.support.driving import drain, drain_with_retries
from tests.support.fakes.payplug import OPTIONS
from tests.support.fakes.stripe import signed
from tests.support.shop import card, gift


@pytest.fixture
def shop(bare_shop, square, stripe, payplug):
    for name, kind, rig in (
        ("square", "gift_card", square),
        ("stripe", "card", stripe),
        ("payplug", "card", payplug),
        ("bank", "payout", stripe),
    ):
        bare_shop.add_provider(name, kind, rig.settings, driver=rig.name)
    return bare_shop


def notify(shop, name, headers, body):
    path = f"/notify/{shop.providers[name].id}"
    return Client().post(path, body, "application/json", headers=headers).status_code


def payplug_card(token="card_ok"):
    return card(token, provider="payplug", provider_options=OPTIONS)


def last_reference(shop, session):
    return shop.reload(session)["legs"][-1]["provider_reference"]


def test_a_square_gift_card_and_a_stripe_card_pay_and_are_refunded(shop, square, stripe, clock):
    for rig, call in (
        (square, "POST /v2/gift-cards/act"),
        (stripe, "/confirm"),
        (stripe, "/capture"),
    ):
        rig.server.spoil("drop_after", on=call)
    session = shop.pay(gift(square.books.issue(3000)), card("pm_ok"))
    drain_with_retries(clock)
    assert shop.reload(session)["status"] == "COMPLETED"
    assert (square.books.taken(), stripe.books.taken()) == (3000, 7000)

    shop.post(f"/v1/sessions/{session['id']}/refunds", {})
    drain()

    assert shop.reload(session)["status"] == "FULLY_REFUNDED"
    assert (square.books.taken(), stripe.books.taken()) == (0, 0)


@pytest.mark.parametrize(
    "leg", [card("pm_insufficient_funds"), payplug_card("card_insufficient_funds")]
)
def test_a_declined_card_restores_the_gift_balance(shop, square, leg):
    number = square.books.issue(3000)
    session = shop.pay(gift(number), leg)
    drain()

    session = shop.reload(session)
    assert (session["status"], session["failure_code"]) == ("FAILED", "insufficient_funds")
    assert (len(square.books.activities), square.books.balance(number)) == (2, 3000)


def test_a_gift_card_leaves_an_amount_that_stripe_can_charge(shop, square, stripe):
    shop.pay(gift(square.books.issue(9990)), card("pm_ok"))
    shop.pay(gift(square.books.issue(3333, "KWD")), card("pm_ok"), currency="KWD")
    drain()
    taken = {it["currency"]: it["amount_received"] for it in stripe.books.all("pi_")}
    assert taken == {"eur": 50, "kwd": 6670}


@pytest.mark.parametrize("token", [None, "pm_3ds"])
def test_only_a_signed_event_hurries_a_payment_at_stripe(shop, stripe, token):
    session = shop.pay(card(token))
    drain()
    reference = last_reference(shop, session)
    assert shop.reload(session)["next_action"]["url"] == f"https://stripe.test/{reference}"
    stripe.books.pay(reference)
    event = {"data": {"object": stripe.books.objects[reference]}}

    assert notify(shop, "stripe", *signed(event, secret="whsec_other")) == 400
    assert not Entry.objects.filter(hinted=True).exists()
    assert notify(shop, "stripe", *signed(event)) == 200
    drain()

    assert (shop.reload(session)["status"], stripe.books.taken()) == ("COMPLETED", 10000)


def test_cancelling_closes_stripes_page(shop, stripe):
    session = shop.pay(card(None))
    drain()
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    assert [page["status"] for page in stripe.books.all("cs_")] == ["expired"]
    assert shop.reload(session)["legs"][0]["status"] == "RELEASED"


def test_a_stripe_refund_that_fails_days_later_is_noticed(shop, stripe, clock):
    session = shop.pay(card("pm_ok"))
    drain()
    refund = shop.post(f"/v1/sessions/{session['id']}/refunds", {"amount": 4000})
    drain()
    stripe.books.all("re_")[0]["status"] = "failed"

    clock.shift(timedelta(days=2))
    drain()

    assert shop.reload(refund)["status"] == "FAILED"


def test_payplugs_word_counts_only_once_it_is_fetched(shop, payplug):
    session = shop.pay(payplug_card(None))
    drain()
    reference = last_reference(shop, session)
    claim = json.dumps({"object": "payment", "id": reference, "is_paid": True})

    assert notify(shop, "payplug", {}, claim) == 200
    drain()
    assert shop.reload(session)["legs"][0]["status"] == "REQUIRES_ACTION"

    payplug.books.pay(reference)
    assert notify(shop, "payplug", {}, claim) == 200
    drain()
    assert (shop.reload(session)["status"], payplug.books.taken()) == ("COMPLETED", 10000)


def test_a_payplug_refund_in_doubt_waits_for_its_notification(shop, payplug, clock):
    session = shop.pay(payplug_card())
    drain()
    payplug.server.spoil("delayed", on="POST")
    refund = shop.post(f"/v1/sessions/{session['id']}/refunds", {"amount": 4000})
    drain_with_retries(clock)
    assert Entry.objects.filter(state=State.DEAD).count() == 1

    assert notify(shop, "payplug", {}, payplug.server.deliver().body) == 200
    drain()

    assert (shop.reload(refund)["status"], payplug.books.taken()) == ("SUCCEEDED", 6000)


def test_payplug_refuses_a_partial_capture_before_anything_is_sent(shop, payplug):
    session = shop.pay(payplug_card(), capture="manual")
    drain()
    response = shop.request("POST", f"/v1/sessions/{session['id']}/capture", {"amount": 5000})
    drain()
    assert response.status_code in (400, 409)
    assert "payplug" in response.json()["detail"]
    assert payplug.money() == (0, 10000, 0)


def test_a_card_leg_that_cannot_work_is_refused_when_it_is_added(shop):
    body = {"amount": 1000, "currency": "EUR", "legs": [card("card_ok", provider="payplug")]}
    response = shop.request("POST", "/v1/sessions", body)
    assert response.status_code == 400
    assert list(response.json()["errors"]) == ["legs.0.provider_options.billing"]


def test_a_bank_transfer_is_paid_once_through_stripe(shop, stripe, clock):
    account = shop.post("/v1/accounts", {"owner": "ada", "currency": "USD"})["id"]
    money = {"amount": 4000, "currency": "USD"}
    shop.post("/v1/intents", {"channel": "TOP_UP", "to_account": account, **money})
    stripe.server.spoil("drop_after")
    transfer = {"channel": "BANK_TRANSFER", "from_account": account, "destination": "acct_ok"}

    intent = shop.post("/v1/intents", transfer | money)
    drain_with_retries(clock)

    assert (shop.reload(intent)["status"], stripe.books.paid_out()) == ("SETTLED", 4000)


@pytest.mark.parametrize("rest", [98, 2_000_001])
def test_a_rest_that_the_card_cannot_take_is_refused_before_the_gift_is_debited(shop, square, rest):
    legs = [gift(square.books.issue(3000), amount=3000), payplug_card()]
    body = {"amount": 3000 + rest, "currency": "EUR", "legs": legs, "submit": True}
    answer = shop.request("POST", "/v1/sessions", body)

    assert (answer.status_code, list(answer.json().get("errors", ()))) == (400, ["legs.1.amount"])
    assert not Entry.objects.exists()


def test_a_refund_too_small_for_payplug_is_refused_whole(shop, square, payplug):
    session = shop.pay(gift(square.books.issue(3000)), payplug_card())
    drain()
    path = f"/v1/sessions/{session['id']}/refunds"

    only_the_card = {"amount": 9, "leg": session["legs"][1]["id"]}
    assert shop.refused("POST", path, only_the_card) == (409, "amount_mismatch")
    shop.post(path, {"amount": 3010})
    drain()
    assert (square.books.taken(), payplug.books.taken()) == (0, 6990)


@pytest.mark.parametrize(
    ("locale", "at_stripe", "at_payplug"),
    [
        ("fr-FR", "fr", "fr"),
        ("fr-CA", "fr-CA", "fr"),
        ("zh-Hant-TW", "zh-TW", None),
        ("hi", "hi-IN", None),
        ("cy", None, None),
        (None, None, None),
    ],
)
def test_the_locale_reaches_each_page_as_a_tag_that_its_provider_takes(
    shop, stripe, payplug, sandbox, locale, at_stripe, at_payplug
):
    shop.add_provider("cards", "card", sandbox.settings)
    for leg in (card(None), payplug_card(None), card(None, provider="cards")):
        shop.pay(leg, checkout={"locale": locale} if locale else {})
    drain()

    (payment,) = payplug.books.payments.values()
    assert stripe.books.all("cs_")[0].get("locale") == at_stripe
    assert payment["billing"].get("language") == at_payplug
    assert sandbox.books.operations()[0].order.locale == locale
