"""A merchant to whom everything goes wrong at once, and strangers who misuse the server."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import psycopg

from benchmarks import load, work
from benchmarks.bench import Bench
from benchmarks.shops import Shop, in_units
from outbox.db import units
from payments.events import history
from payments.providers import accounts as providers
from payments.providers.models import Kind
from payments.sessions import events
from payments.sessions import operations as sessions
from webhooks import endpoints

WAITERS = 200
_SLOW_SECONDS = (2, 3, 5, 6, 8)
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_TERMS: dict[str, Any] = {"amount": work.GIFT + work.CARD, "currency": work.CURRENCY}


class Troubles:
    """Its gift card provider hangs, and its card providers and its two receivers are slow."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.answers: dict[str, Counter[str]] = {}
        self.waited: list[float] = []
        self._shop = shop = Shop.open(bench, provider_path="/hang", hook_path="/slow/5")
        self._wallet, self._payee = shop.open_wallets(2)
        self._reader = self._fill_feed()
        with units.begin("benchmark") as unit:
            endpoints.create(unit, shop.id, url=f"{bench.stub.url}/slow/5/second")

            def add(name: str, driver: str, path: str) -> str:
                settings = {"base_url": bench.stub.url + path, "secret": "stub"}
                kind = Kind.CARD
                return providers.add(
                    unit, shop.id, name, kind=kind, driver=driver, settings=settings
                ).id

            for seconds in _SLOW_SECONDS:
                add(f"slow{seconds}", "connector", f"/slow/{seconds}")
            self._payplug = add("payplug", "payplug", "")

    @contextmanager
    def going_on(self, port: int, *, seconds: float) -> Iterator[None]:
        with units.begin("benchmark") as unit:
            pages = [sessions.create(unit, self._shop.id, checkout={}, **_TERMS) for _ in range(20)]
        locked, stuck = self._queue_work()
        self._port, stop = port, threading.Event()
        paths = [urlsplit(page.checkout_url or "").path for page in pages]
        clients = threading.Thread(
            target=asyncio.run, args=[self._send(paths, locked, stuck, stop)]
        )
        with psycopg.connect(self._bench.postgres.url("work")) as psql:
            psql.execute("SELECT FROM payment_sessions_session WHERE id = %s FOR UPDATE", [locked])
            psql.execute("SELECT FROM ledger_account WHERE id = %s FOR UPDATE", [self._wallet])
            clients.start()
            (limit := threading.Timer(seconds, stop.set)).start()
            try:
                yield
            finally:
                limit.cancel()
                stop.set()
                clients.join()

    def _fill_feed(self) -> Shop:
        """A thousand events of 32 kB. No endpoint is sent them: that is not this trouble."""
        reader = Shop.open(self._bench, hook_path=None)
        with units.begin("benchmark") as unit:
            large = sessions.create(unit, reader.id, metadata={"x": "x" * 32_000}, **_TERMS)
        for unit, _ in in_units(1000):
            history.announce(unit, events.COMPLETED, large)
        return reader

    def _queue_work(self) -> tuple[str, str]:
        """Returns the ids of the first payment, and of one at the provider that hangs."""
        made = []
        for unit, number in in_units(800):
            provider = f"slow{_SLOW_SECONDS[number % len(_SLOW_SECONDS)]}"
            made.append(self._pay(unit, {"type": "card", "token": "pm", "provider": provider}))
        for unit, _ in in_units(400):
            history.announce(unit, events.COMPLETED, made[-1])
        with units.begin("benchmark") as unit:
            for _ in range(5):
                self._pay(
                    unit, {"type": "wallet", "token": self._wallet, "amount": _TERMS["amount"]}
                )
            stuck = self._pay(unit, {"type": "card", "token": "pm", "provider": "cards"})
        return made[0].id, stuck.id

    def _pay(self, unit: units.Unit, leg: dict[str, Any]) -> Any:
        return sessions.create(unit, self._shop.id, legs=[leg], submit=True, **_TERMS)

    async def _send(self, pages: list[str], locked: str, stuck: str, stop: threading.Event) -> None:
        shop, key = self._shop, self._shop.api_key
        transfer = {"channel": "INTERNAL_P2P", "amount": 1, "currency": work.CURRENCY}
        transfer |= {"from_account": self._wallet, "to_account": self._payee}
        apply = b"do=add&legs=0&number=6006000000000001"
        # Each is what one round sends, and the seconds between rounds.
        rounds: dict[str, tuple[Callable[[], list[bytes]], float]] = {
            "balances": (lambda: [shop.request("/v1/gift-cards/balance", {"token": "1"})], 0.25),
            "Apply": (lambda: [load.request(page, apply, **_FORM) for page in pages], 10),
            "notifications": (lambda: list(map(self._notification, range(60))), 10),
            "stalled bodies": (lambda: [load.request("/v1/sessions", _TERMS)[:-5]] * 60, 10),
            "locked session": (lambda: [shop.request(f"/v1/sessions/{locked}/cancel", {})], 0.5),
            "locked wallet": (lambda: [shop.request("/v1/intents", transfer)], 0.5),
            "feed": (lambda: [self._reader.request("/v1/events?limit=1000")] * 8, 10),
            "waiting": (
                lambda: (
                    [load.request(f"/v1/sessions/{stuck}", api_key=key, Prefer="wait=10")] * WAITERS
                ),
                11,
            ),
        }
        tasks, due = [], dict.fromkeys(rounds, 0.0)
        while not stop.is_set():
            for name, (requests, every) in rounds.items():
                if time.monotonic() >= due[name]:
                    due[name] = time.monotonic() + every
                    tasks += [asyncio.create_task(self._ask(name, each)) for each in requests()]
            await asyncio.sleep(0.02)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _notification(self, number: int) -> bytes:
        body = {"object": "payment", "id": f"pay_{time.monotonic_ns()}{number}"}
        return load.request(f"/notify/{self._payplug}", body)

    async def _ask(self, name: str, request: bytes) -> None:
        began, status = time.monotonic(), "hung up"
        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port, limit=2**20)
            try:
                writer.write(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                status = (await reader.readline())[9:12].decode() or status
                while await reader.read(2**20):
                    pass
            finally:
                writer.close()
        self.answers.setdefault(name, Counter())[status] += 1
        if name == "waiting" and status == "200":
            self.waited.append(time.monotonic() - began)
