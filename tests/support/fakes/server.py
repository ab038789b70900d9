"""Serves a fake provider on loopback, and spoils the calls that a test chooses."""

import http.client
import json
import threading
import traceback
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

# These strike before the provider hears of the call. A `delayed` one reaches it at `deliver`.
BEFORE = ("drop_before", "error_before", "rate_limited", "unauthorized", "proxy_404")
# These spoil the reply to a call that has had its effect.
AFTER = ("drop_after", "error_after", "garbage", "empty", "cut", "oversized")
_STATUSES = {"error_before": 503, "rate_limited": 429, "unauthorized": 401, "proxy_404": 404}


class Request(NamedTuple):
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body)


class Reply(Exception):
    """A fake returns it, or raises it to refuse."""

    def __init__(self, status, document, headers=None):
        self.status, self.headers = status, headers or {}
        self.body = document if isinstance(document, bytes) else json.dumps(document).encode()


@dataclass
class Fault:
    kind: str
    on: str
    skip: int
    times: int


class Server:
    """`provider` turns a `Request` into a `Reply`. If it crashes, that is in `violations`."""

    def __init__(self, provider):
        self.provider, self.requests, self.violations = provider, [], []
        self._faults, self._delayed, self._lock = [], [], threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self._http.handle_error = lambda *_: None  # A caller may hang up on an oversized reply.
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.005], daemon=True).start()

    def spoil(self, kind, *, on="", skip=0, times=1):
        """Spoils calls whose "METHOD /path" contains `on`, after letting `skip` of them by."""
        assert kind in (*BEFORE, *AFTER, "delayed")
        self._faults.append(fault := Fault(kind, on, skip, times))
        return fault

    def heal(self):
        self._faults.clear()

    def deliver(self):
        return self._ask(self._delayed.pop(0))

    def calls(self, on=""):
        return [r for r in self.requests if on in f"{r.method} {r.path}"]

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    def _answer(self, request):
        """The bytes to send, and whether to hang up after them."""
        self.requests.append(request)
        kind = self._draw(f"{request.method} {request.path}")
        if kind == "delayed":
            self._delayed.append(request)
        if kind in ("drop_before", "delayed"):
            return b"", True
        if kind in _STATUSES:
            return _encode(Reply(_STATUSES[kind], b"<h1>No</h1>")), False
        asked = self._ask(request)
        reply = Reply(asked.status, asked.body, asked.headers)  # The provider may keep its own.
        match kind:
            case "drop_after":
                return b"", True
            case "cut":
                return _encode(reply)[:-5], True
            case "error_after":
                reply = Reply(500, reply.body)
            case "garbage":
                reply.body = b"\xff<html>" + reply.body
            case "empty":
                reply.body = b"{}"
            case "oversized":
                reply.body += b" " * 2**20
        return _encode(reply), False

    def _draw(self, call):
        for fault in self._faults:
            if fault.times and fault.on in call:
                fault.skip -= 1
                if fault.skip < 0:
                    fault.times -= 1
                    return fault.kind
        return None

    def _ask(self, request):
        with self._lock:
            try:
                return self.provider(request)
            except Reply as refusal:
                return refusal
            except Exception:
                self.violations.append(traceback.format_exc())
                return Reply(500, b"")


def relay(url, request):
    """Passes a request on to another server of the test's."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=10)
    headers = {k: v for k, v in request.headers.items() if k.lower() != "content-length"}
    try:
        connection.request(request.method, request.target, request.body or None, headers)
        response = connection.getresponse()
        return Reply(response.status, response.read())
    finally:
        connection.close()


def _encode(reply):
    headers = {"Content-Length": len(reply.body), **reply.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {reply.status} -\r\n{lines}\r\n".encode() + reply.body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        raw, self.close_connection = self.server.owner._answer(request)
        self.wfile.write(raw)

    do_POST = do_PATCH = do_GET  # noqa: N815
