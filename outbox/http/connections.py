"""One kept-alive connection, split at the moment when a request may start to have an effect."""

from collections.abc import Mapping

from urllib3.util import wait_for_read

from outbox.http import dialing, messages, origins
from outbox.http.replies import Reply
from outbox.http.sockets import Socket


class Connection:
    def __init__(self, origin: origins.Origin) -> None:
        self.origin = origin
        self.idle_since = 0.0
        self._proxy = origins.proxy_for(origin)
        self._sock: Socket | None = None
        self._prefix = ""
        self._headers = {
            "Host": origins.host_header(origin),
            "Accept-Encoding": "identity",
            "User-Agent": "Paykeel",
        }
        if self._proxy and not origin.https:
            self._prefix = f"http://{origins.authority(origin.host, origin.port)}"
            self._headers |= self._proxy.headers

    @property
    def is_closed(self) -> bool:
        return self._sock is None

    @property
    def is_quiet(self) -> bool:
        """An idle connection has nothing to read, unless the server has hung up."""
        return self._sock is not None and not wait_for_read(self._sock, timeout=0)

    def encode(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> bytes:
        ours = self._headers.copy()
        if body or method in ("POST", "PUT", "PATCH"):
            ours["Content-Length"] = str(len(body))
        for name in headers:
            ours.pop(name.title(), None)
        return messages.encode(method, self._prefix + path, {**ours, **headers}, body)

    def prepare(self, *, ends_at: float, max_bytes: int) -> None:
        """Connect if need be. Nothing of a request is sent."""
        if self._sock is None:
            self._sock = dialing.dial(self.origin, self._proxy, ends_at)
        # Chunked framing can make a small body several times longer on the wire.
        self._sock.limit(ends_at=ends_at, budget=messages.MAX_HEADER_BYTES + 8 * max_bytes)

    def exchange(self, method: str, request: bytes, *, max_bytes: int, truncate: bool) -> Reply:
        """The connection stays open only if its reply was read whole."""
        assert self._sock
        self._sock.sendall(request)
        with messages.Response(self._sock, method=method) as response:
            reply = response.reply(max_bytes=max_bytes, truncate=truncate)
        if response.will_close:
            self.close()
        return reply

    def close(self) -> None:
        if self._sock:
            self._sock.close()
            self._sock = None
