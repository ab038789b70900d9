import threading
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from unittest.mock import Mock

import pytest

from outbox.db import units
from payments.api import fairness, paging, throttles
from payments.base.errors import Refusal
from payments.events import history
from payments.providers import web_calls
from payments.sessions import events, loading


def follow(shop, path, link):
    pages = []
    while path:
        response = shop.request("GET", path)
        assert len(response.content) <= paging.MAX_BYTES
        pages.append(response.json())
        path = pages[-1][link]
    return pages


def ids(pages):
    return [row["id"] for page in pages for row in page["results"]]


@pytest.mark.parametrize("batch", [2, 50])
def test_a_page_is_cut_short_to_fit_and_loses_no_row(bare_shop, monkeypatch, batch):
    monkeypatch.setattr(paging, "MAX_BYTES", 100_000)
    monkeypatch.setattr(paging, "_BATCH", batch)
    made = [bare_shop.session(metadata={"a": "é" * 15_000})["id"] for _ in range(8)]

    forward = follow(bare_shop, "/v1/sessions", "next")
    backward = follow(bare_shop, forward[-1]["previous"], "previous")

    assert [len(page["results"]) for page in forward] == [3, 3, 2]
    assert ids(forward) == made[::-1]
    assert ids(backward[::-1]) == ids(forward[:-1])


def test_metadata_is_limited_as_postgresql_stores_it(bare_shop):
    """It writes 1e-300 out in full, so these 30 kB would be 1.3 MB in each row of a list."""
    body = {"amount": 100, "currency": "EUR", "metadata": {"a": [[1e-300] * 2100] * 2}}
    assert bare_shop.refused("POST", "/v1/sessions", body) == (400, "invalid_request")
    ordinary = {"a": [5e-324, 0.0, -0.001, *[1e-7] * 3000]}
    assert bare_shop.reload(bare_shop.session(metadata=ordinary))["metadata"] == ordinary


def test_the_feed_is_cut_short_at_4_mib(bare_shop):
    large = bare_shop.session(metadata={"a": "é" * 16_000})
    with units.begin("test") as unit:
        session = loading.lock_one(unit, large["id"], merchant_id=bare_shop.id)
        for _ in range(150):
            history.announce(unit, events.COMPLETED, session)

    first = bare_shop.request("GET", "/v1/events?limit=1000")
    rest = bare_shop.get(f"/v1/events?limit=1000&cursor={first.json()['cursor']}")

    assert 4_150_000 < len(first.content) <= 4 * 1024 * 1024
    versions = [event["data"]["version"] for event in first.json()["results"] + rest["results"]]
    assert versions == list(range(large["version"] + 1, large["version"] + 151))


def test_each_merchant_has_a_rate_limit(bare_shop, other_shop, settings, monkeypatch):
    settings.API_RATE_LIMIT = 2
    now = [0.0]
    monkeypatch.setattr(throttles, "time", Mock(monotonic=lambda: now[0]))

    def statuses(shop, count):
        return [shop.request("GET", "/v1/sessions").status_code for _ in range(count)]

    assert (statuses(bare_shop, 3), statuses(other_shop, 1)) == ([200, 200, 429], [200])
    refusal = bare_shop.request("POST", "/v1/sessions", {"amount": 1, "currency": "EUR"})
    assert (refusal.json()["code"], refusal["Retry-After"]) == ("rate_limited", "1")
    now[0] += 0.5
    assert statuses(bare_shop, 2) == [200, 429]
    settings.API_RATE_LIMIT = 0
    assert bare_shop.get("/v1/sessions")["results"] == []


def test_past_an_accounts_cap_a_balance_is_refused_without_a_call(shop, other_shop, sandbox):
    other_shop.add_provider("gifts", "gift_card", sandbox.settings)
    ask = "POST", "/v1/gift-cards/balance", {"token": "gift_3000"}
    with ExitStack() as calls:
        for _ in range(web_calls.MAX_PER_ACCOUNT):
            calls.enter_context(web_calls.limited(shop.providers["gifts"]))
        assert shop.refused(*ask) == (503, "unavailable")
        assert other_shop.request(*ask).status_code == 200
    assert shop.request(*ask).status_code == 200


def test_each_party_gets_at_most_half_of_what_the_others_left():
    quota = fairness.Quota(16)
    with ExitStack() as held:
        got = [sum(held.enter_context(quota.take(party)) for _ in range(16)) for party in "abcde"]
    assert got == [8, 4, 2, 1, 1]


def test_a_job_that_stays_queued_expires_and_never_runs():
    scheduler, release, log = fairness.Scheduler(2, connections=2), threading.Event(), []
    done = threading.Event()
    scheduler.submit("a", release.wait, on_expiry=None)
    scheduler.submit("a", lambda: log.append("ran"), on_expiry=lambda: log.append("expired"))
    scheduler.submit("a", done.set, on_expiry=None)
    scheduler.expire(older_than=0)
    release.set()
    assert (done.wait(5), log) == (True, ["expired"])


def test_a_clock_that_is_set_back_locks_nobody_out(transactional_db, clock):
    spend = partial(throttles.spend, "test", limit=1, per=timedelta(minutes=1))
    spend()
    clock.shift(-30)
    with pytest.raises(Refusal) as refused:
        spend()
    assert refused.value.extra == {"retry_after": 60}
    clock.shift(-3600)
    spend()
