"""JavaScript sends `null` for NaN. It must never be read as "all of it"."""

import pytest

from tests.support.driving import drain
from tests.support.shop import card, gift


def refused_fields(shop, path, body):
    answer = shop.request("POST", path, body)
    assert answer.status_code == 400, answer.content
    return list(answer.json()["errors"])


@pytest.mark.parametrize("field", ["amount", "leg"])
def test_null_refunds_nothing(shop, field):
    session = shop.pay(gift(), card())
    drain()
    for route in ("refunds", "refunds/preview"):
        path = f"/v1/sessions/{session['id']}/{route}"
        assert refused_fields(shop, path, {field: None}) == [field]
    assert shop.get("/v1/refunds")["results"] == []


def test_null_captures_nothing(shop):
    session = shop.pay(card(), capture="manual")
    drain()
    path = f"/v1/sessions/{session['id']}/capture"
    assert refused_fields(shop, path, {"amount": None}) == ["amount"]
    assert shop.reload(session)["status"] == "AUTHORIZED"


def test_null_does_not_empty_a_gift_card(shop):
    body = {"amount": 10000, "currency": "EUR", "legs": [gift(amount=None)]}
    assert refused_fields(shop, "/v1/sessions", body) == ["legs.0.amount"]
    path = f"/v1/sessions/{shop.session()['id']}/legs"
    assert refused_fields(shop, path, gift(amount=None)) == ["amount"]


def test_null_does_not_lift_the_cap_on_a_fee(wallets):
    rule = {"channel": "TOP_UP", "currency": "EUR", "timing": "PRE", "to_account": wallets.open()}
    body = rule | {"basis_points": 100, "max_fee": None}
    assert refused_fields(wallets.shop, "/v1/fee-rules", body) == ["max_fee"]


def test_elsewhere_null_is_as_if_left_out(wallets):
    assert wallets.shop.session(reference=None, metadata=None)["metadata"] == {}
    assert wallets.fee(wallets.open(), basis_points=100, fixed=None, min_fee=None)["fixed"] == 0
    assert wallets.gift_card(expires_at=None)["expires_at"] is None
