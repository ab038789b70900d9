import threading

import pytest

from outbox.db import units
from payments.sessions import loading, operations
from tests.support.driving import race


def cancel(shop, reference):
    shop.post(f"/v1/sessions/{shop.session(reference=reference)['id']}/cancel")


def read(shop, cursor="", limit=100):
    page = shop.get(f"/v1/events?cursor={cursor}&limit={limit}")
    return [event["data"]["reference"] for event in page["results"]], page["cursor"]


def test_a_reader_gets_each_of_its_own_events_once(shop, other_shop):
    for reference in "abc":
        cancel(shop, reference)
        cancel(other_shop, "not ours")

    first, cursor = read(shop, limit=2)
    second, cursor = read(shop, cursor, limit=2)
    assert (first, second, read(shop, cursor)) == (["a", "b"], ["c"], ([], cursor))


def test_an_event_that_commits_late_is_not_skipped(shop):
    slow = shop.session(reference="slow")
    written, overtaken = threading.Event(), threading.Event()

    def commit_late():
        with units.begin("test") as unit:
            operations.cancel(unit, loading.lock_one(unit, slow["id"], merchant_id=shop.id))
            unit.write()
            written.set()
            assert overtaken.wait(5)

    def overtake():
        assert written.wait(5)
        cancel(shop, "quick")
        page = read(shop)
        overtaken.set()
        return page

    _, (seen, cursor) = race(commit_late, overtake)
    assert (seen, read(shop, cursor)[0]) == (["quick"], ["slow"])


@pytest.mark.parametrize("cursor", ["x", "-1", "5", "9" * 30])
def test_a_cursor_that_we_never_gave_is_refused(shop, cursor):
    assert shop.refused("GET", f"/v1/events?cursor={cursor}") == (400, "invalid_request")
