"""What the HTTP helper writes, and what it makes of every kind of reply."""

import gzip
import io

import pytest

from outbox import http
from outbox.http import origins
from tests.outbox.test_http import failure, post
from tests.support.wire import OK, hang_up


@pytest.mark.parametrize(
    ("raw", "status", "body"),
    [
        (b"HTTP/1.1 204 No Content\r\n\r\n", 204, b""),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 200, b""),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", 200, b"ok"),
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK, 200, b"ok"),
        (b"HTTP/1.1 307 Moved\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n", 307, b""),
    ],
)
def test_every_kind_of_whole_reply_leaves_the_connection_usable(wire, raw, status, body):
    server = wire(raw)
    assert [(r.status, r.body) for r in (post(server.url), post(server.url))] == [
        (status, body)
    ] * 2
    assert (server.connections, len(server.requests)) == (1, 2)


@pytest.mark.parametrize("lines", [b"", b"X Y: a\r\nno colon\r\nContent-Length : 2\r\n"])
def test_a_reply_with_no_readable_length_ends_with_its_connection(wire, lines):
    assert post(wire(hang_up(b"HTTP/1.0 200 OK\r\n%s\r\nok" % lines)).url).body == b"ok"


@pytest.mark.parametrize(
    "raw",
    [
        b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
        b"HTTP/1.1  200\r\nContent-Length: 2\r\n\r\nok",
        b"HTTP/1.0 100 Continue\r\n\r\n" + OK,
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nok",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\nContent-Length: 2\r\n\r\nok",
        b"HTTP/1.1 200 OK\r\nX: caf\xe9\x01\r\nY: a\r\n b\r\nContent-Length: 2 \r\n\r\nok",
        b"HTTP/1.1 200\nContent-Length: 9\nTransfer-Encoding: chunked\n\n2\r\nok\r\n0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2 \r\nok\r\n0\r\nTrailer: x\r\n\r\n",
    ],
)
def test_a_sloppy_reply_is_understood(wire, raw):
    reply = post(wire(raw).url)
    assert (reply.status, reply.body) == (200, b"ok")


@pytest.mark.parametrize("more", [b"and more", b"HTTP/1.1 500 Oops\r\n", OK.replace(b"ok", b"no")])
def test_what_follows_a_reply_is_never_the_next_answer(wire, more):
    server = wire(OK + more)
    assert [(r.status, r.body) for r in (post(server.url), post(server.url))] == [(200, b"ok")] * 2


def test_what_tls_has_already_decrypted_is_never_the_next_answer(wire):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n"
    size = io.DEFAULT_BUFFER_SIZE - len(head % io.DEFAULT_BUFFER_SIZE)  # The reply fills one read.
    server = wire(head % size + bytes(size) + OK, tls=True)
    assert [len(post(server.url).body) for _ in range(2)] == [size, size]


@pytest.mark.parametrize("framing", [b"Transfer-Encoding: chunked", b"Content-Length: 2"])
def test_a_body_that_a_204_may_yet_send_is_never_the_next_answer(wire, framing):
    server = wire(b"HTTP/1.1 204 No Content\r\n%s\r\n\r\n" % framing)
    assert post(server.url).status == post(server.url).status == 204
    assert server.connections == 2


def test_lengths_that_disagree_are_a_failure_and_end_the_connection(wire):
    server = wire(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 1\r\n\r\nok")
    assert [failure(server.url).sent for _ in range(2)] == [True, True]
    assert server.connections == 2


def test_chunks_that_end_in_a_bare_line_feed_are_never_misread(wire):
    chunks = b"2\nok\n10\n0123456789abcdef\n0\n\n"
    server = wire(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks)
    assert "chunks" in str(failure(server.url))


def test_the_reply_to_head_has_no_body(wire):
    server = wire(OK[:-2])
    assert http.request("HEAD", server.url, headers={}).body == b""


def test_each_header_is_sent_once_and_the_callers_wins(wire):
    server = wire(OK)
    post(server.url, headers={"user-agent": "SDK"}, body=None)
    assert sorted(server.requests[0].split(b"\r\n")[1:-2]) == [
        b"Accept-Encoding: identity",
        b"Content-Length: 0",
        b"Host: 127.0.0.1:%d" % server.port,
        b"user-agent: SDK",
    ]


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://Shop.test./a", "shop.test"),
        ("https://shop.test:80", "shop.test:80"),
        ("http://[::1]", "[::1]"),
        ("https://bücher.test:8443", "xn--bcher-kva.test:8443"),
    ],
)
def test_the_host_header(url, host):
    assert origins.split(url)[0].host_header == host


def test_a_compressed_body_is_not_inflated(wire):
    bomb = gzip.compress(bytes(5_000_000))
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(bomb)
    assert post(wire(head + bomb).url).body == bomb


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"HTTP/1.1 200 OK",
        b"HTTP/1.1 200 OK\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Type: text/pl",
        b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nshort",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n",
        b"sk_secret is not HTTP\r\n\r\n",
    ],
)
def test_a_broken_reply_is_a_failure_and_is_not_sent_again(wire, raw):
    server = wire(hang_up(raw))
    error = failure(f"{server.url}/sk_secret?key=sk_secret")
    assert error.sent
    assert "sk_secret" not in str(error)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "raw",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 101\r\n\r\n" + b"x" * 101,
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + b"1\r\nx\r\n" * 200,
    ],
    ids=["length", "chunked"],
)
def test_a_long_body_is_a_failure_unless_a_prefix_will_do(wire, raw):
    server = wire(raw)
    assert "too large" in str(failure(server.url, max_bytes=100))
    for _ in range(2):
        reply = post(server.url, max_bytes=100, truncate=True)
        assert (reply.status, reply.body) == (200, b"x" * 100)


def test_endless_headers_are_cut_off(wire):
    server = wire(b"HTTP/1.1 100 Continue\r\n\r\n" * 5000)
    assert "too large" in str(failure(server.url, max_bytes=100, truncate=True))
