"""A merchant's webhook receiver, on loopback."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    path: str
    headers: Mapping[str, str]
    body: bytes
    status: int | None = 200  # What the receiver answered, if it did.

    @property
    def event(self):
        return json.loads(self.body)

    def verify(self, secret):
        """The event, once both stock verifiers have accepted it."""
        self.verify_standard(secret)
        self.verify_stripe(secret)
        return self.event

    def verify_standard(self, secret):
        import standardwebhooks

        standardwebhooks.Webhook(secret).verify(self.body, dict(self.headers))

    def verify_stripe(self, secret):
        import stripe  # Slow to import, and most tests never verify.

        header = self.headers["Paykeel-Signature"]
        stripe.WebhookSignature.verify_header(self.body.decode(), header, secret, tolerance=300)


class Receiver:
    """Records every request in `received`, and answers 200 until it is told otherwise."""

    def __init__(self):
        self.received = []
        self._arrival = threading.Condition()
        self._released = threading.Event()
        self.answer(200)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/hooks"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, status, *, headers=None, body=b""):
        self._reply = (status, headers or {}, body)
        self._released.set()

    def fail(self):
        """Close each connection without a reply."""
        self.answer(None)

    def hang(self):
        """Hold each request until `answer` or `fail` is called."""
        self._released.clear()

    def events(self, type=None):
        """The events that were accepted, in the order of arrival, duplicates included."""
        accepted = [r.event for r in self.received if r.status and r.status < 300]
        return [event for event in accepted if type in (None, event["type"])]

    def wait_for(self, count, timeout=10):
        with self._arrival:
            arrived = self._arrival.wait_for(lambda: len(self.received) >= count, timeout)
        assert arrived, f"{len(self.received)} of {count} webhooks arrived"
        return self.received

    def stop(self):
        self.fail()
        self._server.shutdown()
        self._server.server_close()

    def _take(self, received):
        with self._arrival:
            self.received.append(received)
            self._arrival.notify_all()
        reply = self._reply if self._released.wait(60) else (None, {}, b"")
        received.status = reply[0]
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """A sender that gave up on a hanging request is no news."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        received = Received(self.path, self.headers, body, status=None)
        status, headers, reply = self.server.receiver._take(received)
        if status is None:
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in {"Content-Length": len(reply), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments):
        pass
