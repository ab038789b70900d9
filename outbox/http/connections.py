"""urllib3's connections, made to keep the current call's deadline and its address guard."""

import functools
import http.client
import io
import os
import socket
import ssl
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from weakref import WeakSet

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError

from outbox.http import guard
from outbox.http.limits import BoundedReader, Socket, current
from outbox.http.replies import Abort

# Routers forget a quiet connection without telling either end. A request written to one would
# have an unknown outcome, which costs far more than a new handshake.
MAX_IDLE_SECONDS = 30

opened: WeakSet["Connection"] = WeakSet()


class _Lines(io.BufferedReader):
    in_chunks = False

    def readline(self, size: int | None = -1) -> bytes:
        """urllib3 skips two bytes after each chunk, so with bare LFs it would misread the sizes."""
        line = super().readline(size)
        if self.in_chunks and line.endswith(b"\n") and not line.endswith(b"\r\n"):
            raise Abort("the reply's chunks do not end in CRLF")
        return line


class _Response(http.client.HTTPResponse):
    headers: Any

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self._reader = BoundedReader(sock, self.fp.detach())
        self.fp = self._lines = _Lines(self._reader)

    def begin(self) -> None:
        super().begin()
        while self.status < 200:  # http.client skips a 100, but takes a 103 for the reply.
            self.headers = None
            super().begin()
        if self._reader.reached_end:  # It also takes headers that were cut short for whole.
            raise http.client.IncompleteRead(b"")
        self._lines.in_chunks = True


class Connection(HTTPConnection):
    response_class = _Response
    _used_at = 0.0
    _request: bytearray | None = None

    @property
    def is_connected(self) -> bool:
        return time.monotonic() - self._used_at < MAX_IDLE_SECONDS and super().is_connected

    def connect(self) -> None:
        """The name is resolved once, and only what passed the guard is ever connected to."""
        name = self.host
        *earlier, last = _resolve(name) if self.proxy else _permitted_addresses()
        try:
            for address in earlier:
                with suppress(ConnectTimeoutError):  # urllib3's word for a refusal, too.
                    # Half of the time at most, so that one dead address does not hide the others.
                    return self._connect_to(address, current.call.seconds_left() / 2)
            return self._connect_to(last, current.call.seconds_left())
        finally:
            self.host = name

    def request(self, *args: Any, **kwargs: Any) -> None:
        """Builds the whole request before writing any, so that a malformed one is never sent."""
        if self.sock is None:
            self.connect()
        self._request = built = bytearray()
        try:
            super().request(*args, **kwargs)
        finally:
            self._request = None
        self._used_at = time.monotonic()
        while built:
            current.call.shorten_timeout(self.sock)
            current.call.sent = True
            del built[: self.sock.send(built)]

    def send(self, data: Any) -> None:
        if self._request is None:  # A proxy's CONNECT, which has no effect.
            super().send(data)
        else:
            self._request += data

    def close(self) -> None:
        opened.discard(self)
        super().close()

    def _connect_to(self, address: str, seconds: float) -> None:
        self.host, self.timeout = address, seconds
        super().connect()
        if not isinstance(self.sock, Socket):
            self.sock = Socket(fileno=self.sock.detach())
        opened.add(self)


class SecureConnection(Connection, HTTPSConnection):
    sock: Any

    @property
    def is_connected(self) -> bool:
        """urllib3 looks for stray bytes in the socket, but not among those already decrypted."""
        return super().is_connected and not self.sock.pending()

    def connect(self) -> None:
        self.server_hostname, self.ssl_context = current.call.origin.host, tls_context()
        super().connect()

    def set_tunnel(self, host: str, *args: Any, **kwargs: Any) -> None:
        """A guarded tunnel names the address that was checked, so the proxy cannot pick another."""
        guarded = current.call.origin.allowed is not None
        super().set_tunnel(_permitted_addresses()[0] if guarded else host, *args, **kwargs)


@functools.cache
def tls_context() -> ssl.SSLContext:
    """Trusts the authorities in REQUESTS_CA_BUNDLE if it is set, and otherwise the system's."""
    context = ssl.create_default_context(cafile=os.environ.get("REQUESTS_CA_BUNDLE") or None)
    context.sslsocket_class = _TLSSocket
    return context


class _TLSSocket(Socket, ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        current.call.shorten_timeout(self)  # Python applies one timeout to the whole handshake.
        super().do_handshake(block)


def _permitted_addresses() -> list[str]:
    origin = current.call.origin
    permitted = [
        address
        for address in _resolve(origin.host)
        if origin.allowed is None
        or guard.permits(address, https=origin.https, allowed=origin.allowed)
    ]
    if not permitted:
        raise Abort("only public addresses over HTTPS may be called")
    return permitted


def _resolve(host: str) -> list[str]:
    with suppress(ValueError):
        return [str(ip_address(host))]
    # The system's resolver cannot be interrupted, so it runs on a thread that we can abandon.
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            records = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            found.set_result([str(record[4][0]) for record in records])
        except (OSError, UnicodeError):
            found.set_exception(Abort("the name does not resolve"))

    threading.Thread(target=look_up, name="resolver", daemon=True).start()
    return found.result(current.call.seconds_left())
