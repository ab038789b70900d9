"""A shopper pays, and nothing goes wrong."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests.checkout.shopper import Shopper
from tests.support.driving import drain
from tests.support.shop import card, gift


def amounts(session):
    return [(leg["status"], leg["amount"]) for leg in session["legs"]]


def test_a_gift_card_and_a_card_share_an_order(shop, sandbox):
    session = shop.pay(gift("gift_3000"), card(), reference="order-42")
    assert session["status"] == "PROCESSING"
    drain()

    session = shop.reload(session)
    assert (session["status"], session["amount_captured"]) == ("COMPLETED", 10000)
    assert amounts(session) == [("CAPTURED", 3000), ("CAPTURED", 7000)]
    assert (sandbox.books.taken("gift_3000"), sandbox.books.taken("card_ok")) == (3000, 7000)
    assert sandbox.books.held() == 0
    (event,) = shop.events()
    assert (event["type"], event["data"]) == ("session.completed", session)


def test_the_history_has_every_step_of_the_session_and_its_legs(shop):
    session = shop.pay(gift(amount=3000), card())
    drain()

    names = {session["id"]: "session"} | {leg["id"]: leg["type"] for leg in session["legs"]}
    rows = shop.get(f"/v1/sessions/{session['id']}/history")["results"]
    assert [(names[row["object"]], row["from"], row["to"]) for row in rows] == [
        ("session", None, "CREATED"),
        ("session", "CREATED", "COLLECTING"),
        ("gift_card", None, "PENDING"),
        ("card", None, "PENDING"),
        ("session", "COLLECTING", "PROCESSING"),
        ("gift_card", "PENDING", "CAPTURED"),
        ("card", "PENDING", "HELD"),
        ("card", "HELD", "CAPTURED"),
        ("session", "PROCESSING", "COMPLETED"),
    ]
    assert rows[0]["actor"].startswith("api:key_")
    assert rows[-1]["actor"] == "worker"


def test_two_gift_cards_of_60_pay_100_and_no_card_is_touched(shop, sandbox):
    session = shop.pay(gift("gift_6000_a"), gift("gift_6000_b"), card())
    drain()

    session = shop.reload(session)
    assert session["status"] == "COMPLETED"
    assert amounts(session) == [("CAPTURED", 6000), ("CAPTURED", 4000), ("CANCELED", None)]
    assert (sandbox.books.balance("gift_6000_a"), sandbox.books.balance("gift_6000_b")) == (0, 2000)
    assert not sandbox.books.operations("authorize")


def test_the_same_gift_card_offered_twice_pays_once(shop, sandbox):
    session = shop.pay(gift("gift_3000"), gift("gift_3000"), card())
    drain()

    assert amounts(shop.reload(session)) == [
        ("CAPTURED", 3000),
        ("CANCELED", None),
        ("CAPTURED", 7000),
    ]
    assert sandbox.books.taken() == 10000


def test_several_cards_are_all_held_before_any_is_captured(shop, sandbox):
    session = shop.pay(card("card_ok_a", amount=2500), card("card_ok_b"))
    drain()

    assert amounts(shop.reload(session)) == [("CAPTURED", 2500), ("CAPTURED", 7500)]
    types = [operation.order.type for operation in sandbox.books.operations()]
    assert types == ["authorize", "authorize", "capture", "capture"]


@pytest.mark.parametrize(("balance", "taken"), [(9980, 9950), (9950, 9950), (10000, 10000)])
def test_a_gift_card_leaves_nothing_or_what_a_card_can_pay(bare_shop, sandbox, balance, taken):
    bare_shop.add_provider("gifts", "gift_card", sandbox.settings)
    bare_shop.add_provider("cards", "card", {**sandbox.settings, "minimum_amount": {"eur": 50}})
    session = bare_shop.pay(gift(f"gift_{balance}"), card())
    drain()

    assert bare_shop.reload(session)["status"] == "COMPLETED"
    assert (sandbox.books.taken(f"gift_{balance}"), sandbox.books.taken()) == (taken, 10000)


def test_a_shopper_adds_tenders_one_by_one_and_changes_their_mind(shop, sandbox):
    session = shop.session()
    path = f"/v1/sessions/{session['id']}"
    assert session["status"] == "CREATED"
    first = shop.post(f"{path}/legs", gift("gift_3000"))["legs"][0]
    shop.post(f"{path}/legs", gift("gift_2000"))
    drain()
    assert shop.reload(session)["amount_remaining"] == 5000

    assert shop.ok("DELETE", f"{path}/legs/{first['id']}")["amount_to_return"] == 3000
    shop.post(f"{path}/legs", card(amount=8000))
    shop.post(f"{path}/submit")
    drain()

    session = shop.reload(session)
    assert (session["status"], session["amount_to_return"]) == ("COMPLETED", 0)
    assert (sandbox.books.balance("gift_3000"), sandbox.books.taken()) == (3000, 10000)


@pytest.mark.parametrize(
    ("token", "failure"),
    [
        ("unheard_of", "invalid_token"),
        ("gift_3000_USD", "currency_mismatch"),
        ("gift_0", "insufficient_funds"),
        ("gift_decline", "card_declined"),
    ],
)
def test_a_gift_card_that_cannot_pay_is_removed_and_the_session_goes_on(shop, token, failure):
    session = shop.session(gift(token))
    drain()

    session = shop.reload(session)
    assert (session["status"], session["amount_remaining"]) == ("COLLECTING", 10000)
    assert (session["legs"][0]["removed"], session["legs"][0]["failure_code"]) == (True, failure)


def test_a_shopper_passes_3d_secure_and_is_sent_back_to_the_shop(shop, sandbox, client):
    session = shop.pay(card("card_3ds"), return_url="https://shop.example/done?cart=7#top")
    drain()
    action = shop.reload(session)["next_action"]
    assert action["type"] == "redirect"

    sandbox.books.pass_challenge(action["url"])
    (authorization,) = sandbox.books.operations("authorize")
    landed = client.get(authorization.order.return_url)
    drain()

    assert landed["Location"] == f"https://shop.example/done?cart=7&session={session['id']}#top"
    assert shop.event_types() == ["session.action_required", "session.completed"]
    assert shop.reload(session)["next_action"] is None
    assert client.get(authorization.order.return_url + "x").status_code == 404


def test_two_challenges_are_offered_one_after_the_other(shop, sandbox, clock):
    session = shop.pay(card("card_3ds_a", amount=4000), card("card_3ds_b"))
    for _ in range(2):
        drain()
        sandbox.books.pass_challenge(shop.reload(session)["next_action"]["url"])
        clock.shift(10)
    drain()

    assert shop.reload(session)["status"] == "COMPLETED"
    assert sandbox.books.taken() == 10000


@pytest.mark.parametrize("amount", [{}, {"amount": 1000}])
def test_an_expired_house_card_is_called_expired(bare_shop, clock, amount):
    money = {"amount": 1000, "currency": "EUR"}
    expires_at = (timezone.now() + timedelta(hours=1)).isoformat()
    code = bare_shop.post("/v1/gift-cards", {**money, "expires_at": expires_at})["code"]
    clock.shift(timedelta(hours=2))
    session = bare_shop.pay(gift(code, **amount), amount=1000)
    drain()

    assert bare_shop.reload(session)["failure_code"] == "expired_card"
    assert bare_shop.refused("POST", "/v1/gift-cards/balance", {"token": code})[1] == "not_found"
    assert "gift card has expired" in Shopper(bare_shop.session(checkout={})).add(code).text
