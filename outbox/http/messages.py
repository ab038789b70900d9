"""A request as bytes, and a reply from bytes.

The standard library reads headers with its e-mail parser, which costs a third of a whole call.
"""

import re
from collections.abc import Mapping

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser
from urllib3 import HTTPHeaderDict

from outbox.http.replies import Abort, Reply
from outbox.http.sockets import Socket

MAX_HEADER_BYTES = 64 * 1024

_BREAK = re.compile(r"[\r\n\0]")


def encode(method: str, target: str, headers: Mapping[str, str], body: bytes = b"") -> bytes:
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {text}" for name, text in headers.items())]
    if _BREAK.search("".join(lines)):
        raise ValueError("A header would have started another.")
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


class Reader:
    """Reads one reply, past any interim ones. The methods named `on_` are the parser's to call."""

    def __init__(self, method: str, *, max_bytes: int, truncate: bool = False) -> None:
        self.reusable = False
        self._bodiless = method in ("HEAD", "CONNECT")
        self._max_bytes, self._truncate = max_bytes, truncate
        self._status = 0
        self._headers = HTTPHeaderDict()
        self._body = bytearray()
        self._has_head = self._whole = False
        self._parser = HttpResponseParser(self)
        # These are dangerous to a proxy, which may read a message otherwise than the next hop does.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def read(self, sock: Socket) -> Reply:
        try:
            while not self._whole:
                self._take(sock.recv(64 * 1024))
                if len(self._body) > self._max_bytes:
                    raise Abort("the reply is too large")
        except (HttpParserError, HttpParserUpgrade):
            self.reusable = False
            if not (self._whole or (self._truncate and self._status >= 200)):
                raise Abort("the reply is not valid HTTP") from None
        except (OSError, Abort):
            self.reusable = False
            if not (self._truncate and self._has_head):
                raise
        finally:
            del self._parser  # It refers back to us, and would wait for the garbage collector.
        return Reply(self._status, self._headers, bytes(self._body[: self._max_bytes]))

    def _take(self, data: bytes) -> None:
        if data:
            self._parser.feed_data(data)
        elif not self._status:
            raise Abort("the connection was closed without a reply")
        elif self._has_head and not self._is_framed():
            self._whole = True
        else:
            raise Abort("the reply was cut short")

    def _is_framed(self) -> bool:
        return "Content-Length" in self._headers or "Transfer-Encoding" in self._headers

    def on_message_begin(self) -> None:
        if self._whole:  # It would be taken for the answer to the next call.
            raise HttpParserError

    def on_header(self, name: bytes, value: bytes) -> None:
        self._status = self._parser.get_status_code()
        if self._status >= 200 and not self._has_head:
            self._headers.add(name.decode("latin-1"), value.decode("latin-1").strip())

    def on_headers_complete(self) -> None:
        self._status = self._parser.get_status_code()
        self._has_head = self._status >= 200
        self._whole = self._has_head and self._bodiless

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        self._whole = self._has_head
        self.reusable = self._whole and self._parser.should_keep_alive()
