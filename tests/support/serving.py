"""A real `serve`, and requests to it that are sent a piece at a time."""

import http.client
import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

from demo.postgres.guard import Guarded
from tests.support.commands import environment, eventually
from tests.support.loopback import free_port, is_listening

THREADS = 4

# `paykeel`, without the deadlines that a slow machine would reach in the middle of a test.
_PATIENT = """
from config.cli import main
from ops import server

def load(load=server.load):
    application = load()
    from config.web import gateway
    from outbox.db import units, waiters
    gateway.QUEUE_SECONDS = waiters.STUCK_SECONDS = server.connections.REQUEST_SECONDS = 300
    units._TIMEOUTS = ()
    return application

server.load = load
main()
"""


@contextmanager
def serving(*, program=(sys.executable, "-c", _PATIENT), preexec_fn=None, **settings):
    port = free_port()
    process = Guarded(
        [*program, "serve", f"--bind=127.0.0.1:{port}", "--workers=1"],
        log=subprocess.DEVNULL,
        env=environment({"WEB_THREADS": THREADS, **settings}),
        preexec_fn=preexec_fn,
    )
    try:
        eventually(lambda: is_listening(port))
        yield port
    finally:
        process.stop()


@contextmanager
def begun(port, shop, *headers, path="/v1/sessions", method="POST"):
    """A connection on which a request's head has been sent."""
    lines = [
        f"{method} {path} HTTP/1.1",
        "Host: localhost",
        f"Authorization: Bearer {shop.api_key}",
        f"Idempotency-Key: {os.urandom(8).hex()}",
        *headers,
    ]
    with socket.create_connection(("127.0.0.1", port), timeout=20) as sock:
        with suppress(ConnectionError):
            sock.sendall("\r\n".join([*lines, "", ""]).encode())
        yield sock


def answer(sock):
    response = http.client.HTTPResponse(sock)
    response.begin()
    return response.status, json.loads(response.read() or "{}")


def ask(port, shop, method, path, body=None):
    body = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
    with begun(port, shop, f"Content-Length: {len(body)}", path=path, method=method) as sock:
        sock.sendall(body)
        return answer(sock)
