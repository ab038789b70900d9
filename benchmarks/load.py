"""Sends requests to a server of ours, from clients that each wait for their last answer."""

import asyncio
import secrets
import time
from collections.abc import Iterator, Sequence

import orjson

from benchmarks import wire
from benchmarks.bench import Bench
from benchmarks.checks import NotDone
from benchmarks.results import Sample

CLIENTS = 16
_PATIENCE_SECONDS = 600


def request(path: str, body: object = None, *, api_key: str = "", **headers: str) -> bytes:
    """A POST with an idempotency key of its own, or a GET if there is no body."""
    content = body if isinstance(body, bytes) else b"" if body is None else orjson.dumps(body)
    headers |= {"Host": "127.0.0.1", "Content-Length": str(len(content))}
    if api_key:
        headers["Authorization"] = f"Bearer {api_key}"
    if content:
        headers.setdefault("Content-Type", "application/json")
        headers["Idempotency-Key"] = secrets.token_hex(16)
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{'POST' if content else 'GET'} {path} HTTP/1.1\r\n{lines}\r\n".encode() + content


def measure(
    bench: Bench, port: int, requests: Sequence[bytes], *, clients: int = CLIENTS
) -> Sample:
    """Sends them all. The first tenth warm the server up, and are not timed."""
    warm_up = len(requests) // 10
    send(port, requests[:warm_up], clients=clients)
    cpu, began = bench.cpu_seconds(), time.monotonic()
    seconds = send(port, requests[warm_up:], clients=clients)
    rate = len(seconds) / (time.monotonic() - began)
    return Sample(rate, (bench.cpu_seconds() - cpu) * 1000 / len(seconds), seconds)


def send(port: int, requests: Sequence[bytes], *, clients: int = CLIENTS) -> list[float]:
    """How long each took. Any answer but a 200 or a 201 is an error."""
    waiting, seconds = iter(requests), list[float]()

    async def run() -> None:
        loop, finished = asyncio.get_running_loop(), []
        for _ in range(clients):
            _, client = await loop.create_connection(
                lambda: _Client(waiting, seconds), "127.0.0.1", port
            )
            finished.append(client.finished)
            client.send_next()
        await asyncio.wait_for(asyncio.gather(*finished), _PATIENCE_SECONDS)

    asyncio.run(run())
    return seconds


class _Client(wire.Connection):
    def __init__(self, waiting: Iterator[bytes], seconds: list[float]) -> None:
        self._waiting, self._seconds = waiting, seconds
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def send_next(self) -> None:
        if request := next(self._waiting, None):
            self._sent_at = time.monotonic()
            self.transport.write(request)
        else:
            self.finished.set_result(None)
            self.transport.close()

    def receive(self, message: wire.Message) -> None:
        self._seconds.append(time.monotonic() - self._sent_at)
        if message.subject in (b"200", b"201"):
            self.send_next()
        else:
            self._fail(f"The server answered {message.subject.decode()}: {message.body[:500]!r}")

    def connection_lost(self, error: Exception | None) -> None:
        self._fail("The server hung up.")

    def _fail(self, reason: str) -> None:
        if not self.finished.done():
            self.finished.set_exception(NotDone(reason))
