"""One kept-alive connection, and one exchange on it."""

import http.client
from collections.abc import Mapping
from typing import Any

from urllib3 import HTTPHeaderDict
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError

from outbox.http import dialing, origins
from outbox.http.replies import Abort, Reply
from outbox.http.sockets import Socket

ERRORS = (OSError, ValueError, http.client.HTTPException, HTTPError, Abort)


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        # The standard library skips only "100 Continue". Taking another interim reply as final
        # would leave the real one on the connection, to be read as the next call's answer.
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status < 200 else status, reason


class Connection(HTTPConnection):
    """urllib3's connection, split at the moment when a request may start to have an effect."""

    response_class = _Response
    sock: Socket | None
    idle_since = 0.0

    def __init__(self, origin: origins.Origin) -> None:
        super().__init__(origin.host, origin.port)
        self.default_port = 443 if origin.https else 80  # type: ignore[misc]
        self.origin = origin
        self._proxy = origins.proxy_for(origin)
        self._unsent: list[bytes] = []

    def prepare(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        ends_at: float,
        max_bytes: int,
    ) -> None:
        """Connect if need be, and encode the request without sending any of it."""
        if self.sock is None:
            self.sock = dialing.dial(self.origin, self._proxy, ends_at)
        # Chunked framing can make a small body several times longer on the wire.
        self.sock.limit(ends_at=ends_at, budget=dialing.MAX_HEADER_BYTES + 8 * max_bytes)
        headers = {"User-Agent": "Paykeel", **headers}
        if self._proxy and not self.origin.https:
            path = f"http://{origins.authority(self.origin.host, self.origin.port)}{path}"
            headers |= self._proxy.headers
        self.request(method, path, body, headers)

    def send(self, data: Any) -> None:
        """Hold the bytes back: a malformed request fails unsent, and a good one is one write."""
        self._unsent.append(data)

    def exchange(self, *, max_bytes: int, truncate: bool) -> Reply:
        """Send what was prepared. The connection stays open only if its reply was read whole."""
        sock = self.sock
        assert sock
        sock.sendall(b"".join(self._unsent))
        self._unsent.clear()
        body = bytearray()
        # urllib3 would wrap this response to decode and retry it, at a cost and for no use here.
        with http.client.HTTPConnection.getresponse(self) as response:
            if sock.hung_up:  # The parser takes the end of the stream for the end of the headers.
                raise http.client.IncompleteRead(b"")
            try:
                _read(response, body, max_bytes)
            except ERRORS:
                if not truncate:
                    raise
                self.close()
        headers = HTTPHeaderDict(response.headers.raw_items())
        return Reply(response.status, headers, bytes(body[:max_bytes]))


def _read(response: http.client.HTTPResponse, body: bytearray, max_bytes: int) -> None:
    while chunk := response.read(min(max_bytes + 1, 64 * 1024)):
        body += chunk
        if len(body) > max_bytes:
            raise Abort("the reply is too large")
    if response.length:
        raise http.client.IncompleteRead(b"")
