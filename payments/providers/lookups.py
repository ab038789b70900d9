"""Asks providers about operations from outside the worker, no faster than they allow."""

import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from django.conf import settings
from django.db import connection

from outbox import handlers, http
from outbox.models import Entry
from payments.providers.contract import Answer, Driver, Operation, Unknown
from payments.providers.handlers import ProviderHandler

T = TypeVar("T")

# Look-ups a second. One may take several requests, and live payments share the provider's limit.
RATES = {"house": 1000.0, "payplug": 2.0, "square": 5.0, "stripe": 5.0}
USUAL_RATE = 10.0
_TRIES = 3
# A provider that asks for more patience than this is reported, and not waited for.
_MAX_WAIT_SECONDS = 300
# After so many failures in a row the provider is down, and each further try would cost a timeout.
_MAX_FAILURES = 30


def operations(entries: list[Entry]) -> list[tuple[Driver, Operation]]:
    """The entries as their providers know them, in order."""
    found = {
        operation.key: (driver, operation)
        for handler, group in handlers.grouped(entries).items()
        for driver, operation in cast("ProviderHandler[Any]", handler).operations(group)
    }
    return [found[entry.key] for entry in entries]


class Client:
    """Keeps each provider account's rate limit. Threads may share one."""

    def __init__(self, rate: float | None = None) -> None:
        self._rate = rate
        self._lock = threading.Lock()
        self._next_at: dict[str, float] = {}
        self._failures: dict[str, int] = {}

    def look_up(self, driver: Driver, operation: Operation) -> Answer | Unknown:
        return self.ask(driver, driver.look_up, operation)

    def ask(self, driver: Driver, read: Callable[..., T], *arguments: object) -> T | Unknown:
        """Call it with no transaction open. Returns why, if the provider would not say."""
        connection.close()
        account = driver.provider.id
        failure = Unknown("The provider has stopped answering.")
        for _ in range(_TRIES):
            if self._failures.get(account, 0) >= _MAX_FAILURES:
                break
            self._wait_for_turn(driver)
            try:
                with http.deadline(time.monotonic() + settings.PROVIDER_TIMEOUT_SECONDS):
                    answer = read(*arguments)
            except (Unknown, http.NoReply) as error:
                failure = error if isinstance(error, Unknown) else Unknown(str(error))
                self._back_off(account, failure.retry_after or 0)
            else:
                self._failures[account] = 0
                return answer
        return failure

    def _wait_for_turn(self, driver: Driver) -> None:
        provider = driver.provider
        while True:  # A Retry-After may move the turn while we sleep.
            with self._lock:
                now = time.monotonic()
                wait = self._next_at.get(provider.id, now) - now
                if wait <= 0:
                    rate = self._rate or RATES.get(provider.driver, USUAL_RATE)
                    self._next_at[provider.id] = now + 1 / rate
                    return
            time.sleep(wait)

    def _back_off(self, account: str, seconds: float) -> None:
        with self._lock:
            if seconds > _MAX_WAIT_SECONDS:
                self._failures[account] = _MAX_FAILURES
            else:
                self._failures[account] = self._failures.get(account, 0) + 1
                self._next_at[account] = max(self._next_at[account], time.monotonic() + seconds)
