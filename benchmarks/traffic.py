"""Times whole payments, from the request to the webhook, on a side that is already running."""

import asyncio
import random
import time
from collections.abc import Sequence
from itertools import count

import orjson

from benchmarks import checks, load, work
from benchmarks.bench import Bench
from benchmarks.results import Sample

CALL_SECONDS = 0.1
SHARE = 0.8  # Of the sustained rate, at which latency is measured.
_WARM_UP_SECONDS, _FULL_SECONDS, _PACED_SECONDS = 3, 15, 5
_STEPS = 5  # The request, three operations and the webhook.
_POLL_SECONDS = 0.02


def measure(
    bench: Bench, port: int, *, api_key: str, secret: str, unfinished: int
) -> tuple[Sample, int]:
    """The sustained rate with the latencies at a share of it, and how many payments were made."""
    shorten = 0.4 if bench.options.quick else 1
    merchant = _Merchant(bench, port, api_key)
    bench.stub.reset(delay=CALL_SECONDS)
    merchant.pay_at([0] * 2 * load.CLIENTS)  # Until these are done, a worker may still be loading.
    earlier, cpu = len(merchant.answered_at), bench.cpu_seconds()
    start = time.monotonic() + _WARM_UP_SECONDS
    end = start + _FULL_SECONDS * shorten
    merchant.pay_until(end, unfinished=unfinished)
    cpu_ms = 1000 * (bench.cpu_seconds() - cpu) / (len(merchant.answered_at) - earlier)
    steps = [*merchant.answered_at, *bench.stub.books(secret).times]
    rate = sustained_rate(steps, start, end)
    due_at = merchant.pay_at(arrivals(rate * SHARE, _PACED_SECONDS * shorten))
    books = bench.stub.books(secret)
    checks.paid(books, len(merchant.answered_at))
    seconds = [books.announced_at[payment] - due for payment, due in due_at.items()]
    return Sample(rate, cpu_ms, seconds), len(merchant.answered_at)


def sustained_rate(steps: Sequence[float], start: float, end: float) -> float:
    """Counts every step of a payment, since webhooks alone come in waves."""
    done = sum(start <= at < end for at in steps)
    if not done:
        raise checks.NotDone(f"Nothing was done in {end - start:g} s.")
    return done / _STEPS / (end - start)


def arrivals(rate: float, seconds: float) -> list[float]:
    """When independent shoppers would pay, in seconds from the start. The same in every run."""
    number, chance = max(1, round(rate * seconds)), random.Random(0)
    return sorted(chance.uniform(0, seconds) for _ in range(number))


class _Merchant:
    """Each way of paying returns once all its webhooks have come."""

    def __init__(self, bench: Bench, port: int, api_key: str) -> None:
        self._bench, self._port, self._api_key = bench, port, api_key
        self._numbers = count()
        self.answered_at: list[float] = []

    def pay_until(self, end: float, *, unfinished: int) -> None:
        """Each webhook lets in one more payment, so no backlog can build up."""
        room = asyncio.Semaphore(unfinished)

        async def pay(client: load.Client) -> None:
            while await room.acquire() and time.monotonic() < end:
                await self._pay(client)

        async def count_webhooks(stub: load.Client) -> None:
            counted = len(self.answered_at)
            while time.monotonic() < end:
                await asyncio.sleep(_POLL_SECONDS)
                arrived = int(await stub.ask(load.request("/control/webhooks")))
                for _ in range(counted, arrived):
                    room.release()
                counted = arrived
            for _ in range(load.CLIENTS):
                room.release()

        load.run((self._bench.stub.port, count_webhooks), *[(self._port, pay)] * load.CLIENTS)
        self._wait()

    def pay_at(self, offsets: Sequence[float]) -> dict[str, float]:
        """When each payment was due, by its id. One that is sent late counts from then too."""
        began, waiting, due_at = time.monotonic(), iter(offsets), dict[str, float]()

        async def pay(client: load.Client) -> None:
            for offset in waiting:
                await asyncio.sleep(began + offset - time.monotonic())
                answer = await self._pay(client)
                due_at[str(orjson.loads(answer)["id"])] = began + offset

        load.run(*[(self._port, pay)] * load.CLIENTS)
        self._wait()
        return due_at

    async def _pay(self, client: load.Client) -> bytes:
        body = work.payment(next(self._numbers))
        answer = await client.ask(load.request("/v1/sessions", body, api_key=self._api_key))
        self.answered_at.append(time.monotonic())
        return answer

    def _wait(self) -> None:
        payments = len(self.answered_at)
        self._bench.wait_for(lambda: self._bench.stub.webhooks() >= payments, "the webhooks")
