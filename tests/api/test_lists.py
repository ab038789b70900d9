from base64 import b64encode
from unittest.mock import patch
from urllib.parse import quote

import pytest

from outbox.db import rows
from payments.sessions.models import Leg
from tests.support.driving import drain, race
from tests.support.shop import card, gift


def references(page):
    return [session["reference"] for session in page["results"]]


def test_pages_go_newest_first_and_do_not_shift_under_new_rows(shop):
    for n in range(5):
        shop.session(reference=str(n))
    first = shop.get("/v1/sessions?limit=2")
    shop.session(reference="late")
    second = shop.get(first["next"])
    third = shop.get(second["next"])

    assert [references(page) for page in (first, second, third)] == [["4", "3"], ["2", "1"], ["0"]]
    assert (first["previous"], third["next"]) == (None, None)
    assert references(shop.get(second["previous"])) == ["4", "3"]


def test_filters_narrow_a_list(shop, other_shop):
    old = shop.session(reference="old")
    shop.session(gift(), reference="a&b é")
    other_shop.session(reference="old")
    moment = old["created_at"].replace("Z", "+00:00")

    assert references(shop.get("/v1/sessions?status=collecting")) == ["a&b é"]
    assert references(shop.get(f"/v1/sessions?reference={quote('a&b é')}")) == ["a&b é"]
    assert references(shop.get("/v1/sessions?reference=old")) == ["old"]
    assert references(shop.get(f"/v1/sessions?created_after={moment}")) == ["a&b é"]
    assert references(shop.get("/v1/sessions?created_before=2020-01-01")) == []


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("status=nonsense", "status"),
        ("status=created&status=failed", "status"),
        ("state=CREATED", "state"),
        ("limit=101", "limit"),
        ("reference=%00", "reference"),
        ("created_after=yesterday", "created_after"),
        ("created_after=0001-01-01T00:00:00%2B12:00", "created_after"),
        ("cursor=!", "cursor"),
        (f"cursor={b64encode(b'p=%00').decode()}", "cursor"),
    ],
)
def test_a_bad_query_names_its_field(shop, query, field):
    answer = shop.request("GET", f"/v1/sessions?{query}")
    assert (answer.status_code, list(answer.json()["errors"])) == (400, [field])


def test_a_page_costs_the_same_queries_however_long(shop, django_assert_num_queries):
    for _ in range(5):
        shop.session(gift(), card())
    with django_assert_num_queries(6):  # The key, sessions, legs, and three for the snapshot.
        assert len(shop.get("/v1/sessions")["results"]) == 5


@pytest.mark.parametrize("listed", [False, True])
def test_a_session_and_its_legs_are_read_at_one_moment(shop, listed):
    session = shop.pay(card())
    select, overtakers = rows.select, [drain]

    def overtaken(model, **where):
        if model is Leg and overtakers:
            race(overtakers.pop())
        return select(model, **where)

    with patch.object(rows, "select", overtaken):
        shown = shop.get("/v1/sessions")["results"][0] if listed else shop.reload(session)
    assert shown == session
    assert shop.reload(session)["status"] == "COMPLETED"
