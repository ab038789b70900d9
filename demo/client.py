"""What the tour works with: the API as a merchant calls it, and the provider's own books."""

import sys
import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

import requests
from django.conf import settings

from demo.receiver import Receiver
from ops.errors import CannotRun
from payments.base import money
from payments.sandbox.server import Sandbox

T = TypeVar("T")
Json = dict[str, Any]

TIMEOUT_SECONDS = 30


class Client:
    def __init__(self, *, api_key: str, sandbox: Sandbox, receiver: Receiver) -> None:
        self.api_key = api_key
        self.books = sandbox.books
        self.receiver = receiver
        self._http = requests.Session()
        self._http.trust_env = False  # A proxy cannot reach our loopback.

    def get(self, path: str) -> Json:
        return self.call("GET", path)

    def post(self, path: str, **body: object) -> Json:
        return self.call("POST", path, body)

    def call(self, method: str, path: str, body: Json | None = None, *, wait: int = 10) -> Json:
        """Call the API, and wait for the object to come to rest. An error ends the tour."""
        headers = {
            "Authorization": f"Bearer {self.api_key}",
            "Idempotency-Key": str(uuid.uuid4()),
            "Prefer": f"wait={wait}",
        }
        try:
            answer = self._send(method, path, json=body, headers=headers)
        except requests.RequestException as error:
            raise _went_wrong(f"{method} {path} got no answer: {error}") from None
        expect(answer.ok, f"{method} {path} to succeed, not {answer.status_code} {answer.text}")
        return dict(answer.json()) if answer.content else {}

    def settled(self, path: str, status: str) -> Json:
        """The object at `path`, once it has that status."""
        return until(
            lambda: found if (found := self.get(path))["status"] == status else None,
            f"{path} to be {status}",
        )

    def webhook(self, type: str, about: Json) -> Json:
        """The event of that type about that object, once it has arrived and been verified."""

        def find() -> Json | None:
            events = (event for event in self.receiver.events.copy() if event["type"] == type)
            return next((event for event in events if event["data"]["id"] == about["id"]), None)

        return until(find, f"a verified {type} webhook")

    def is_ready(self) -> bool:
        try:
            return self._send("GET", "/readyz").ok
        except requests.RequestException:
            return False

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        url = settings.PUBLIC_URL + path
        return self._http.request(method, url, timeout=TIMEOUT_SECONDS, **options)


def say(text: str) -> None:
    sys.stdout.write(f"{text}\n")
    sys.stdout.flush()


def title(text: str) -> None:
    say(f"\n{text}")


def line(subject: str, news: str) -> None:
    say(f"  {subject:<12}{news}")


def euros(cents: int) -> str:
    return money.display(cents, "EUR")


def expect(holds: object, what: str) -> None:
    if not holds:
        raise _went_wrong(f"expected {what}")


def until(find: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while (found := find()) is None:
        expect(time.monotonic() < deadline, f"{what} within {TIMEOUT_SECONDS} s")
        time.sleep(0.05)
    return found


def _went_wrong(how: str) -> CannotRun:
    return CannotRun(f"The tour went wrong: {how}. See demo.log in PAYKEEL_HOME.")
