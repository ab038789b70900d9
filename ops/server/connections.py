"""Bounds what clients can make a process hold: connections, memory and time.

Uvicorn parses HTTP, and has none of these bounds. At any moment a connection either waits for the
application, which has bounds of its own, or for its client, to send or to read. Those that wait for
their client have a deadline, and are closed early when the process is short of room. So clients
that stall push each other out, and never keep out one that is prompt.
"""

import asyncio
import time
from http import HTTPStatus
from typing import Any, ClassVar

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 2048
MAX_BUFFERED_BYTES = 32 * 1024 * 1024  # By all the connections that wait for their client.
MAX_HEADERS = 100
MAX_HEAD_BYTES = 408 * 1024
MAX_URL_BYTES = 64 * 1024 - 1
# A body that was refused is read this far and thrown away, so that its sender sees the refusal.
MAX_REQUEST_BYTES = 8 * 1024 * 1024

REQUEST_SECONDS = 30  # For the headers and the body together.
# To read an answer and begin the next request. Load balancers commonly keep one idle for 60 s.
IDLE_SECONDS = 75


class _Refused(Exception):
    """Raised in a parser's callback, with the status to answer."""


class _Pipelined(Exception):
    """A request came before the last was answered. They could pile up without bound."""


class Connection(HttpToolsProtocol):
    # Those that wait for their client, and since when: the longest wait first.
    _waiting: ClassVar[dict["Connection", float]] = {}
    _total_buffered: ClassVar[int] = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.response_bytes = 0  # The application says how much it has just handed over.
        self._request_bytes = self._buffered = 0
        self._in_head = self._is_answering = self._has_stopped_parsing = False
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_client(REQUEST_SECONDS)
        # Close the connection that has waited longest for its client, which may be this one.
        if len(self.connections) > MAX_CONNECTIONS:
            next(iter(self._waiting))._abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._has_stopped_parsing:
            self.transport.pause_reading()
            return
        self._parse(data)
        self._request_bytes += len(data)
        if self._in_head and self._request_bytes > MAX_HEAD_BYTES:
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        elif self._request_bytes > MAX_REQUEST_BYTES:
            self._abort()
        self._count_buffers()

    def on_message_begin(self) -> None:
        if self._is_answering or self.transport.get_write_buffer_size():
            raise _Pipelined
        super().on_message_begin()
        self.scope["extensions"] = {"paykeel": {"connection": self}}
        self._in_head, self._request_bytes = True, 0
        self._wait_for_client(REQUEST_SECONDS)

    def on_url(self, url: bytes) -> None:
        super().on_url(url)
        if len(self.url) > MAX_URL_BYTES:
            raise _Refused(HTTPStatus.REQUEST_URI_TOO_LONG)

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._in_head:
            return  # A trailer, which a proxy in front has not checked as it checks headers.
        super().on_header(name, value)
        if len(self.headers) > MAX_HEADERS:
            raise _Refused(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)

    def on_headers_complete(self) -> None:
        if sum(len(name) + len(value) for name, value in self.headers) > MAX_HEAD_BYTES:
            raise _Refused(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self._in_head, self._is_answering = False, True

    def on_message_complete(self) -> None:
        if self._is_answering:
            super().on_message_complete()
            self._stop_waiting()

    def on_response_complete(self) -> None:
        self._is_answering = False
        super().on_response_complete()
        if self in self.connections:
            self._wait_for_client(IDLE_SECONDS)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._wait_for_client(IDLE_SECONDS)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._is_answering:
            self._stop_waiting()
        self._count_buffers()

    def _parse(self, data: bytes) -> None:
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            if isinstance(cause := error.__context__, _Refused):
                self._refuse(cause.args[0])
            elif isinstance(cause, _Pipelined) or not (self._in_head or self._timer):
                self._has_stopped_parsing = True
                self.shutdown()  # The request before it is answered, and then we hang up.
            else:
                self._refuse(HTTPStatus.BAD_REQUEST)

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser skips the body of a request that offers HTTP/2, as Java's client does."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self._refuse(HTTPStatus.METHOD_NOT_ALLOWED)
            return
        head = [b"%s %s HTTP/%s" % (method, self.url, version)]
        head += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self._parse(b"\r\n".join([*head, b"", rest]))

    def _refuse(self, status: HTTPStatus) -> None:
        if not self._has_stopped_parsing:
            self._has_stopped_parsing = True
            head = f"HTTP/1.1 {status.value} {status.phrase}\r\n"
            self.transport.write(f"{head}content-length: 0\r\nconnection: close\r\n\r\n".encode())
            self.transport.close()

    def _wait_for_client(self, seconds: float) -> None:
        self._stop_waiting()
        self._waiting[self] = time.monotonic()
        self._timer = self.loop.call_later(seconds, self._abort)
        self._count_buffers()

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            del self._waiting[self]
            self._set_buffered(0)

    def _abort(self) -> None:
        self._stop_waiting()
        self.transport.abort()

    def _count_buffers(self) -> None:
        if not self._timer:
            return
        self._set_buffered(self._holds())
        if Connection._total_buffered > MAX_BUFFERED_BYTES:
            for connection in self._waiting:
                connection._set_buffered(connection._holds())
        while Connection._total_buffered > MAX_BUFFERED_BYTES:
            now = time.monotonic()
            max(self._waiting, key=lambda c: c._buffered * (now - self._waiting[c]))._abort()

    def _holds(self) -> int:
        """An answer stays whole in memory until the last of it has been sent."""
        unsent = self.transport.get_write_buffer_size()
        return self._request_bytes + (unsent and max(unsent, self.response_bytes))

    def _set_buffered(self, size: int) -> None:
        Connection._total_buffered += size - self._buffered
        self._buffered = size
