"""One client of a running server, as a merchant and as a member of staff."""

import secrets
import time
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from typing import Any, NamedTuple

import orjson

from benchmarks.bench import Bench
from benchmarks.checks import NotDone


class Reply(NamedTuple):
    seconds: float
    body: bytes


@dataclass(frozen=True)
class Caller:
    port: int
    token: str = ""
    headers: dict[str, str] = field(default_factory=dict)

    def send(self, method: str, path: str, body: object = None) -> Reply:
        """Any answer from 400 up is an error."""
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Idempotency-Key": secrets.token_hex(16),
            **self.headers,
        }
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=300)) as server:
            began = time.monotonic()
            server.request(method, path, None if body is None else orjson.dumps(body), headers)
            response = server.getresponse()
            content = response.read()
        if response.status >= 400:
            raise NotDone(f"{method} {path} answered {response.status}: {content[:500]!r}")
        return Reply(time.monotonic() - began, content)

    def get(self, path: str) -> Any:
        return orjson.loads(self.send("GET", path).body)

    def post(self, path: str, **body: object) -> Any:
        return orjson.loads(self.send("POST", path, body).body)

    def until_webhook(self, bench: Bench, path: str, **body: object) -> float:
        """Seconds from a POST until the stub has one more webhook."""
        before, began = bench.stub.webhooks(), time.monotonic()
        self.post(path, **body)
        bench.wait_for(lambda: bench.stub.webhooks() > before, "the webhook", every=0.002)
        return time.monotonic() - began
