"""One party's trouble leaves a real `serve` answering everyone else."""

import csv
import http.client
import json
import resource
import select
import socket
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from backoffice import show
from config.web import parties
from ops.server import connections
from payments.merchants.models import ApiKey
from payments.sessions.models import Session
from tests.support.commands import environment, eventually
from tests.support.deploying import slow
from tests.support.driving import drain
from tests.support.serving import THREADS, answer, ask, begun, serving
from tests.support.shop import card
from tests.support.staff import Staff

pytestmark = slow

SESSION = {"amount": 100, "currency": "EUR"}


@pytest.fixture(scope="module")
def port(django_db_setup):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with serving() as port:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
        yield port


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def is_served(port, shop):
    statuses = [
        ask(port, shop, "POST", "/v1/sessions", SESSION)[0],
        ask(port, shop, "GET", "/v1/sessions?limit=1")[0],
        ask(port, shop, "GET", "/healthz")[0],
    ]
    return statuses == [201, 200, 200]


def readable(socks):
    poll = select.poll()
    for sock in socks:
        poll.register(sock, select.POLLIN)
    ready = dict(poll.poll(0))
    return [sock for sock in socks if sock.fileno() in ready]


def connect(stack, port, data=b""):
    sock = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=20))
    with suppress(ConnectionError):
        sock.sendall(data)
    return sock


@pytest.mark.parametrize("rest", [b"X-Stalled: ", b"Content-Length: 9\r\n\r\n{"])
def test_requests_that_stall_hold_no_thread(port, bare_shop, stack, rest):
    for _ in range(60):
        connect(stack, port, b"POST /v1/sessions HTTP/1.1\r\nHost: localhost\r\n" + rest)
    assert is_served(port, bare_shop)


def test_past_the_limit_on_connections_the_longest_idle_are_closed(port, bare_shop, stack):
    socks = [connect(stack, port) for _ in range(connections.MAX_CONNECTIONS + 50)]
    assert is_served(port, bare_shop)
    assert set(socks[:50]) <= set(readable(socks)) <= set(socks[:60])


def test_bodies_that_stall_are_bounded_in_memory(port, bare_shop, stack):
    size = 250_000
    request = b"POST /v1/sessions HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (size + 1) + b" " * size
    room = connections.MAX_BUFFERED_BYTES // size
    socks = [connect(stack, port, request) for _ in range(room + 20)]
    eventually(lambda: len(readable(socks)) >= 20)
    assert is_served(port, bare_shop)


def test_a_request_that_offers_http_2_keeps_its_body(port, bare_shop):
    body = json.dumps(SESSION).encode()
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA"]
    with begun(port, bare_shop, f"Content-Length: {len(body)}", *offer) as sock:
        sock.sendall(body)
        status, session = answer(sock)
    assert (status, session["amount"]) == (201, 100)


def test_a_body_that_is_refused_before_it_is_sent_ends_the_connection(port, bare_shop):
    """Or the client's next request would be read as that body."""
    with begun(port, bare_shop, "Expect: 100-continue", "Content-Length: 999999") as sock:
        response = http.client.HTTPResponse(sock)
        response.begin()
    assert (response.status, response.will_close) == (413, True)


def test_of_pipelined_requests_the_first_is_answered(port, stack):
    sock = connect(stack, port, b"GET /healthz HTTP/1.1\r\n\r\n" * 100)
    assert sock.makefile("rb").read().count(b"HTTP/1.1 200") == 1


def test_a_streamed_file_arrives_whole(port, stack):
    path = "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js"
    request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    head, _, body = (
        connect(stack, port, request.encode()).makefile("rb").read().partition(b"\r\n\r\n")
    )
    assert len(body) > 1_000_000
    assert b"content-length: %d\r\n" % len(body) in head


@contextmanager
def locked(table, ids):
    with psycopg.connect(environment({})["DATABASE_URL"]) as other:
        other.execute(f"SELECT FROM {table} WHERE id = ANY(%s) FOR UPDATE", [ids])
        yield


def blocked_queries():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT count(*) FROM pg_stat_activity"
            " WHERE datname = current_database() AND wait_event = 'transactionid'"
            " AND query LIKE '%FOR NO KEY UPDATE%'"
        )
        return cursor.fetchone()[0]


def test_locked_rows_take_only_their_merchants_share(port, bare_shop, other_shop, stack):
    ids = [bare_shop.session()["id"] for _ in range(3 * THREADS)]
    assert is_served(port, other_shop)
    with locked(Session._meta.db_table, ids):
        socks = [
            stack.enter_context(begun(port, bare_shop, path=f"/v1/sessions/{id}/cancel"))
            for id in ids
        ]
        eventually(lambda: blocked_queries() == THREADS // 2)
        assert is_served(port, other_shop)
        assert blocked_queries() <= THREADS // 2
        assert not readable(socks)
    assert {answer(sock)[0] for sock in socks} == {200}


def test_the_only_merchant_may_use_all_but_a_reserve(bare_shop, other_shop, stack):
    ids = [bare_shop.session()["id"] for _ in range(16)]
    port = stack.enter_context(serving(WEB_THREADS=16))
    with locked(Session._meta.db_table, ids):
        socks = [
            stack.enter_context(begun(port, bare_shop, path=f"/v1/sessions/{id}/cancel"))
            for id in ids
        ]
        eventually(lambda: blocked_queries() == 14)
        assert is_served(port, other_shop)
    assert {answer(sock)[0] for sock in socks} == {200}


def test_past_its_share_a_merchant_gets_a_problem_at_once(port, bare_shop, other_shop, stack):
    ids = [bare_shop.session()["id"] for _ in range(THREADS)]
    assert is_served(port, bare_shop)
    assert is_served(port, other_shop)
    padding = f"X-Padding: {'x' * 400_000}"
    with locked(Session._meta.db_table, ids):
        for id in ids:
            stack.enter_context(begun(port, bare_shop, path=f"/v1/sessions/{id}/cancel"))
        eventually(lambda: blocked_queries() == THREADS // 2)
        socks = [stack.enter_context(begun(port, bare_shop, padding)) for _ in range(80)]
        refusal = eventually(lambda: readable(socks))[0].recv(4096, socket.MSG_PEEK)
        assert is_served(port, other_shop)
    assert refusal.startswith(b"HTTP/1.1 503")
    for expected in (b"retry-after: 1", b"application/problem+json", b"x-request-id: req_"):
        assert expected in refusal
    for sock in set(socks) - set(readable(socks)):
        answer(sock)  # Or they would still be running while the tables are emptied.


def test_hundreds_of_requests_wait_while_others_are_answered(port, shop, stack):
    paths = [f"/v1/sessions/{shop.pay(card())['id']}" for _ in range(5)]
    socks = [
        stack.enter_context(begun(port, shop, "Prefer: wait=30", path=path, method="GET"))
        for path in paths * 50
    ]
    assert is_served(port, shop)  # It was queued behind them, so they have all begun to wait.
    assert not readable(socks)
    drain()
    assert {answer(sock)[1]["status"] for sock in socks} == {"COMPLETED"}


def test_an_export_is_streamed(port, bare_shop):
    made = {bare_shop.session(reference="x" * 255)["id"] for _ in range(200)}
    cookies = Staff("fin", "finance").client.cookies
    cookie = "; ".join(f"{name}={morsel.value}" for name, morsel in cookies.items())
    path = f"{show.list_url(Session)}?export=comma"
    with begun(port, bare_shop, f"Cookie: {cookie}", path=path, method="GET") as sock:
        response = http.client.HTTPResponse(sock)
        response.begin()
        exported = csv.DictReader(response.read().decode("utf-8-sig").splitlines())
    assert (response.chunked, {row["id"] for row in exported}) == (True, made)


def test_a_revoked_key_stops_counting_as_its_merchant(bare_shop):
    environ = {"PATH_INFO": "/v1/sessions", "HTTP_AUTHORIZATION": f"Bearer {bare_shop.api_key}"}
    assert parties.of(environ).run() == parties.of(environ) == bare_shop.id
    ApiKey.objects.update(revoked_at=timezone.now())
    parties.forget(environ)
    assert parties.of(environ).run() is None
