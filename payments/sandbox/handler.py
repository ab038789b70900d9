"""One connection to the sandbox: reads each request, and writes its reply or withholds it."""

import hmac
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import TYPE_CHECKING

from payments.sandbox import pages, replies, routes
from payments.sandbox.records import BadRequest, NoReply

if TYPE_CHECKING:
    from payments.sandbox.server import Sandbox

MAX_BODY_BYTES = 1 << 20


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Sandbox"

    def handle(self) -> None:
        with suppress(ConnectionError):  # Callers are killed on purpose here.
            super().handle()

    def do_GET(self) -> None:
        try:
            self.wfile.write(self._answer())
        except BadRequest as error:
            self.wfile.write(replies.error(400, str(error)))
        except NoReply as silence:
            self.close_connection = True
            if silence.hang and self.server.hang_seconds:
                self._wait_for_the_caller_to_leave()

    def do_POST(self) -> None:
        self.do_GET()

    def _answer(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        is_sized = length.isdecimal() and len(length) < 10 and int(length) <= MAX_BODY_BYTES
        if not is_sized or "Transfer-Encoding" in self.headers:
            self.close_connection = True
            return replies.error(413, f"send a Content-Length of at most {MAX_BODY_BYTES}")
        body, path = self.rfile.read(int(length)), self.path.partition("?")[0]
        books = self.server.books
        if path.startswith("/pay/"):
            reference, accepted = path.removeprefix("/pay/"), self.headers["Accept-Language"] or ""
            return pages.answer(books, self.command, reference, body, accept_language=accepted)
        if (self.command, path) == ("GET", "/books"):
            return replies.as_json(books.as_json())
        given = self.headers.get("Authorization", "").encode("latin-1")
        if not hmac.compare_digest(given, f"Bearer {self.server.secret}".encode()):
            return replies.error(401, "send the sandbox's secret as a bearer token")
        return routes.answer(books, self.server.faults, self.command, path, body)

    def _wait_for_the_caller_to_leave(self) -> None:
        self.connection.settimeout(self.server.hang_seconds)
        with suppress(OSError):
            self.connection.recv(1)

    def log_message(self, format: str, *args: object) -> None:
        """The books list every request."""
