import json

import pytest
from django.db import DatabaseError, connection

from outbox.models import Entry
from payments.api.models import IdempotencyKey
from payments.events.models import Transition
from payments.sessions.models import Leg, Session
from tests.support.driving import drain
from tests.support.shop import card, gift

ORDER = {"amount": 10000, "currency": "EUR"}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


INVALID = [
    *[({"amount": n}, "amount") for n in (0, -1, 30.5, 30.0, "30", True, None, 10**12, 10**40)],
    *[({"currency": code}, "currency") for code in ("EURO", "XXX", "", 978, ["EUR"])],
    ({"ammount": 1}, "ammount"),
    ({"\ud800": 1}, "\ufffd"),
    *[({"reference": text}, "reference") for text in ("a\0b", "\ud83d", "x" * 256, 42, {})],
    *[
        ({"metadata": document}, "metadata")
        for document in (
            [],
            {"k": ["\0"]},
            {"\udc00": 1},
            {"n": 2**64},
            {"n": float("nan")},
            nested(11),
            {"k": "x" * 33000},
        )
    ],
    *[
        ({"return_url": url}, "return_url")
        for url in ("javascript:alert(1)", "shop.example", "https://", "https://a\r\nb", "http://[")
    ],
    ({"submit": "true"}, "submit"),
    ({"expires_in": 0}, "expires_in"),
    ({"expires_in": 6 * 86400 + 1}, "expires_in"),
    ({"max_attempts": 6}, "max_attempts"),
    ({"capture": "later"}, "capture"),
    ({"checkout": True}, "checkout"),
    ({"checkout": {"locale": "<fr>"}}, "checkout.locale"),
    ({"checkout": {"card_provider": "gifts"}}, "checkout.card_provider"),
    ({"legs": {"type": "card"}}, "legs"),
    ({"legs": [None]}, "legs.0"),
    ({"legs": [gift(amount=1)] * 11}, "legs"),
    ({"legs": [gift(), {"type": "cheque"}]}, "legs.1.type"),
    ({"legs": [{"type": "gift_card"}]}, "legs.0.token"),
    ({"legs": [gift("  ")]}, "legs.0.token"),
    ({"legs": [{"type": "wallet", "token": "mine"}]}, "legs.0.token"),
    ({"legs": [gift(provider="cards")]}, "legs.0.provider"),
    ({"legs": [card(), card()]}, "legs.1.amount"),
    *[
        ({"legs": [gift(), card(number)]}, "legs.1.token")
        for number in ("4242424242424242", "4242 4242 4242 4242", "3782-822463-10005")
    ],
]


def assert_nothing_stored():
    assert not any(m.objects.exists() for m in (Session, Leg, Entry, Transition, IdempotencyKey))


def test_each_bad_field_is_named_and_nothing_is_stored(shop):
    for change, field in INVALID:
        answer = shop.request("POST", "/v1/sessions", {**ORDER, **change})
        problem = answer.json()
        found = answer.status_code, problem["code"], list(problem["errors"])
        assert found == (400, "invalid_request", [field]), change
        assert b"4242" not in answer.content
    assert_nothing_stored()


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"[]",
        b"null",
        b"\xff\xfe\xfd",
        b"[" * 100_000,
        b'{"amount": 1, "amount": 2}',
        b"9" * 5000,
    ],
    ids=range(7),
)
def test_a_body_that_is_not_one_json_object_is_refused(shop, body):
    assert shop.refused("POST", "/v1/sessions", body) == (400, "invalid_request")


def test_an_oversized_body_is_refused(shop):
    assert shop.refused("POST", "/v1/sessions", b" " * (256 * 1024 + 1)) == (413, "too_large")


@pytest.mark.parametrize(
    "terms",
    [
        {"legs": [gift(amount=6000), card(amount=4001)]},
        {"legs": [gift(amount=6000), card(amount=3999)], "submit": True},
        {"submit": True},
    ],
)
def test_amounts_that_do_not_add_up_are_refused(shop, terms):
    assert shop.refused("POST", "/v1/sessions", {**ORDER, **terms}) == (409, "amount_mismatch")
    assert_nothing_stored()


def test_a_card_added_later_states_its_amount(shop):
    path = f"/v1/sessions/{shop.session()['id']}/legs"
    assert list(shop.request("POST", path, card()).json()["errors"]) == ["amount"]


def test_a_card_below_its_providers_minimum_is_refused_when_added(bare_shop, sandbox):
    bare_shop.add_provider("cards", "card", {**sandbox.settings, "minimum_amount": {"EUR": 50}})
    answer = bare_shop.request("POST", "/v1/sessions", {**ORDER, "legs": [card(amount=49)]})
    assert list(answer.json()["errors"]) == ["legs.0.amount"]


@pytest.mark.parametrize("malformed", ["42", "ses_", "ses_%00", "é", "ses_" + "0" * 26, "x" * 500])
def test_a_malformed_id_is_not_found(shop, malformed):
    assert shop.refused("GET", f"/v1/sessions/{malformed}") == (404, "not_found")
    assert shop.refused("POST", f"/v1/sessions/{malformed}/cancel") == (404, "not_found")


def test_untidy_input_is_the_same_as_clean(shop):
    legs = [{"type": "Gift-Card", "token": "gift_3000", "provider": " Gifts "}]
    body = {"amount": 10000, "currency": " eur", "capture": "MANUAL", "legs": legs}
    session = shop.post("/v1/sessions", b"\xef\xbb\xbf" + json.dumps(body).encode())

    assert (session["currency"], session["capture"]) == ("EUR", "manual")
    assert (session["legs"][0]["type"], session["legs"][0]["provider"]) == ("gift_card", "gifts")
    assert shop.get(f"/v1/sessions/{session['id'].upper()}")["id"] == session["id"]


def test_text_comes_back_as_sent(shop):
    text = " Crème brûlée ข้าวเหนียว 🎁 '; -- %s \\u0000 \\ "
    metadata = {text: [text, 1.5, None, True, 2**62]}
    session = shop.pay(card(), reference=text, metadata=metadata)
    drain()

    for shown in (session, shop.reload(session), shop.events()[0]["data"]):
        assert (shown["reference"], shown["metadata"]) == (text, metadata)


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE payment_sessions_session SET status = 'PROCESSING'",
        "UPDATE payment_sessions_leg SET status = 'PENDING'",
        "DELETE FROM payment_sessions_leg",
        "UPDATE events_transition SET actor = 'nobody'",
    ],
)
def test_the_database_itself_refuses_to_rewrite_a_payment(shop, sql):
    shop.pay(card())
    drain()
    with pytest.raises(DatabaseError, match="pgtrigger"), connection.cursor() as cursor:
        cursor.execute(sql)
