"""A request as bytes, and a reply from a socket.

The standard library frames the reply. Its own code for headers is an e-mail parser, which is slow
beside a quick call.
"""

import re
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import Any

from urllib3 import HTTPHeaderDict

from outbox.http.replies import Abort, Reply

MAX_HEADER_BYTES = 64 * 1024
ERRORS = (OSError, ValueError, HTTPException, Abort)

_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\n[^\r\n\0]*", re.ASCII)


def encode(method: str, target: str, headers: Mapping[str, str], body: bytes = b"") -> bytes:
    lines = [f"{method} {target} HTTP/1.1"]
    for name, text in headers.items():
        if not _HEADER.fullmatch(name + "\n" + text):
            raise ValueError("This cannot be sent as one header.")
        lines.append(f"{name}: {text}")
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


class Response(HTTPResponse):
    """Once it has been read, `will_close` says whether its connection is of no more use."""

    headers: Any
    _method: str

    def begin(self) -> None:
        """Reads the status and the headers, past any interim reply, and works out the framing."""
        self.status = 100
        while self.status < 200:
            version, self.status, _ = self._read_status()  # type: ignore[attr-defined]
            self.headers = self._read_headers()
        self.version = 10 if version == "HTTP/1.0" else 11
        *_, coding = self._values("Transfer-Encoding")
        length, *repeats = self._values("Content-Length")
        self.chunked, self.chunk_left = coding.lower() == "chunked", None
        self.length = int(length) if length.isdecimal() and not self.chunked else None
        if self.status in (204, 304) or self._method == "HEAD":
            # If it announces a body all the same, that may yet come, ahead of the next reply.
            unsure = self.chunked or bool(self.length)
            self.chunked, self.length = False, 0
        else:
            unsure = (not self.chunked and self.length is None) or bool({*repeats} - {length})
        self.will_close = unsure or self._check_close()  # type: ignore[attr-defined]

    def reply(self, *, max_bytes: int, truncate: bool) -> Reply:
        self.begin()
        body = bytearray()
        try:
            self._read_body(body, max_bytes)
        except ERRORS:
            if not truncate:
                raise
            self.will_close = True
        return Reply(self.status, self.headers, bytes(body[:max_bytes]))

    def _read_headers(self) -> HTTPHeaderDict:
        fields: list[list[str]] = []
        while (line := self.fp.readline().decode("latin-1")) not in ("\r\n", "\n"):
            if not line.endswith("\n"):
                raise IncompleteRead(b"")
            if line[0] in " \t" and fields:
                fields[-1][1] += f" {line.strip()}"
            elif ":" in line:
                fields.append([part.strip() for part in line.split(":", 1)])
        headers = HTTPHeaderDict()
        for name, text in fields:
            headers.add(name, text)
        return headers

    def _read_body(self, body: bytearray, max_bytes: int) -> None:
        while chunk := self.read(min(max_bytes + 1, 64 * 1024)):
            body += chunk
            if len(body) > max_bytes:
                raise Abort("the reply is too large")
        if self.length:
            raise IncompleteRead(b"")

    def _values(self, name: str) -> list[str]:
        """Some proxies repeat a header. One that is missing has one value, which is empty."""
        return [value.strip() for value in self.headers.get(name, "").split(",")]
