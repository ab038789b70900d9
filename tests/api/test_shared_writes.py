"""Sessions that one key creates at the same moment share a transaction, and nothing else."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import patch

import pytest
from django.db import OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper

from outbox.db import units
from payments.api import groups, writes
from payments.api.groups import Groups
from payments.api.idempotency import KeyedRequest
from payments.merchants.models import ApiKey
from payments.sessions.models import Session
from tests.api.test_idempotency import ORDER, create
from tests.support.database import RoundTrips, someone_waits_for_a_lock
from tests.support.driving import drain, eventually
from tests.support.splits import splits


def on_own_connection(function):
    try:
        return function()
    finally:
        connection.close()


@pytest.fixture
def together(shop, monkeypatch):
    """Starts requests behind a group that goes on until all have joined the next, in order."""
    monkeypatch.setattr(groups, "MAX_WAIT_SECONDS", 60)
    actor = f"api:{ApiKey.objects.get(merchant=shop.id).id}"

    def start(*requests):
        earlier = writes._groups._latest[actor] = groups._Group(has_started=True)
        started = []
        for request in requests:
            started.append(threads.submit(on_own_connection, request))
            eventually(lambda: len(writes._groups._latest[actor].jobs) == len(started))
        earlier.results.set_result([])
        return started

    with ThreadPoolExecutor(8) as threads:
        yield start


def results(futures):
    return [future.result(30) for future in futures]


def order(shop, number, **changes):
    body = {**ORDER, "reference": f"order-{number}", **changes}
    return partial(create, shop, body, key=f"key-{number}")


def test_they_commit_together_and_each_gets_its_own_session(shop, together):
    answers = results(together(*(order(shop, number) for number in range(3))))

    assert [answer.json()["reference"] for answer in answers] == ["order-0", "order-1", "order-2"]
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(DISTINCT xmin::text) FROM payment_sessions_session")
        assert cursor.fetchone() == (1,)
    assert order(shop, 1)().json()["id"] == answers[1].json()["id"]


@pytest.mark.parametrize(("has_splits", "trips"), [(False, 4), (True, 5)])
def test_several_take_the_round_trips_of_one(shop, wallets, together, has_splits, trips):
    def count(request):
        with units.begin("test"):  # A new connection is checked once.
            pass
        with RoundTrips() as queries:
            request()
        return len([query for query in queries if "merchants_apikey" not in query["sql"]])

    terms = {"splits": splits({wallets.open(): 100})} if has_splits else {}
    counted = together(*(partial(count, order(shop, n, **terms)) for n in range(3)))
    assert results(counted) == [trips, 0, 0]


def test_a_refusal_is_only_for_its_own_request(shop, together):
    answers = results(
        together(order(shop, 0), order(shop, 1, legs=[]), order(shop, 2, amount=9000))
    )

    assert [answer.status_code for answer in answers] == [201, 409, 201]
    assert sorted(Session.objects.values_list("reference", flat=True)) == ["order-0", "order-2"]


def test_duplicates_in_one_group_have_one_effect(shop, sandbox, together, caplog):
    answers = results(together(*[order(shop, 0)] * 3))
    drain()

    assert {answer.json()["id"] for answer in answers} == {Session.objects.get().id}
    assert sum("Idempotent-Replayed" in answer for answer in answers) == 2
    assert sandbox.books.taken() == 10000
    assert "shared unit failed" not in caplog.text


def test_a_repeat_and_a_reused_key_are_told_from_what_is_new(shop, together):
    first = order(shop, 0)().json()
    again, new = results(together(order(shop, 0), order(shop, 1)))
    assert (again.json()["id"], again["Idempotent-Replayed"]) == (first["id"], "true")
    assert "Idempotent-Replayed" not in new

    answers = results(together(order(shop, 0, amount=9000), order(shop, 2)))
    assert [answer.status_code for answer in answers] == [422, 201]
    assert Session.objects.count() == 3


def test_a_key_that_is_locked_holds_up_only_its_own_request(shop, together, monkeypatch):
    monkeypatch.setattr(units, "_TIMEOUTS", ())
    with units.begin("test") as unit:
        unit.lock_name(KeyedRequest.of(shop.id, "key-0", path="", body={}).id)
        assert not Session.objects.exists()
        held, free = together(order(shop, 0), order(shop, 1))
        assert free.result(20).status_code == 201
        eventually(someone_waits_for_a_lock)
        assert not held.done()
    assert held.result(30).status_code == 201


@pytest.mark.parametrize("committed", [False, True])
def test_a_lost_connection_fails_them_all_and_their_keys_tell_the_rest(shop, together, committed):
    commit = BaseDatabaseWrapper.commit

    def lose(database):
        if committed:
            commit(database)
        database.connection.close()
        raise OperationalError("the connection was lost")

    with patch.object(BaseDatabaseWrapper, "commit", lose):
        answers = results(together(order(shop, 0), order(shop, 1)))
    assert [answer.status_code for answer in answers] == [503, 503]

    again = results(together(order(shop, 0), order(shop, 1)))
    assert ["Idempotent-Replayed" in answer for answer in again] == [committed] * 2
    assert sorted(Session.objects.values_list("reference", flat=True)) == ["order-0", "order-1"]


def test_a_group_that_is_held_up_delays_the_next_only_briefly():
    began, released = threading.Event(), threading.Event()

    def work(jobs):
        if jobs == ["slow"]:
            began.set()
            assert released.wait(30)
        return jobs

    shared = Groups(work)
    with ThreadPoolExecutor(1) as thread:
        slow = thread.submit(shared.run, "shop", "slow")
        assert began.wait(30)
        assert shared.run("shop", "quick") == "quick"
        released.set()
    assert slow.result() == "slow"
    assert not shared._latest
