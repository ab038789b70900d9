"""Asks the stub what it has been sent."""

from contextlib import closing
from http.client import HTTPConnection
from typing import Any

import orjson

from benchmarks.stub.books import Books


class Stub:
    def __init__(self, port: int) -> None:
        self.port = port
        self.program = ["benchmarks.stub", str(port)]
        self.url = f"http://127.0.0.1:{port}"

    def reset(self, *, delay: float = 0) -> None:
        """Forgets everything, and from now on takes `delay` seconds over each call."""
        self._ask("reset", str(delay))

    def calls(self) -> int:
        return int(self._ask("calls"))

    def webhooks(self) -> int:
        return int(self._ask("webhooks"))

    def books(self, secret: str) -> Books:
        return Books(**self._ask("books", secret))

    def _ask(self, question: str, argument: str = "") -> Any:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("POST", f"/control/{question}", argument.encode())
            return orjson.loads(connection.getresponse().read())
