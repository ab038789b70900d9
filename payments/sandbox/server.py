"""The sandbox as a server: `with Sandbox() as sandbox` serves its books on a free loopback port."""

import socket
import threading
from contextlib import suppress
from socketserver import ThreadingTCPServer
from typing import Any, Self

from payments.sandbox.books import Books
from payments.sandbox.faults import Faults
from payments.sandbox.handler import Handler
from payments.sandbox.notifier import Notifier

DEFAULT_SECRET = "sandbox-secret"  # It guards imaginary money, on loopback.


class Sandbox(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024  # Workers connect in bursts, and a dropped SYN costs a second.
    timeout = 0.25  # How often the books catch up while nobody calls.

    def __init__(
        self,
        address: tuple[str, int] = ("127.0.0.1", 0),
        *,
        secret: str = DEFAULT_SECRET,
        books: Books | None = None,
        faults: Faults | None = None,
        notify: bool = True,
        hang_seconds: float = 60,
        public_url: str | None = None,
    ) -> None:
        host = address[0]
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__(address, Handler)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"
        self.secret = secret
        self.hang_seconds = hang_seconds
        self.faults = faults or Faults()
        self.notifier = Notifier(secret, enabled=notify)
        self.books = books or Books()
        self.books.public_url = (public_url or self.url).rstrip("/")
        self.books.on_change = self.notifier.notify
        self._connections: set[socket.socket] = set()
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, name="sandbox", daemon=True)

    @property
    def settings(self) -> dict[str, str]:
        """The settings of a `connector` provider that uses this sandbox."""
        return {"base_url": self.url, "secret": self.secret}

    def start(self) -> Self:
        self._thread.start()
        return self

    def stop(self) -> None:
        if self._stopping:
            return
        self._stopping = True
        # A last connection wakes the accepting thread at once.
        with suppress(OSError), socket.socket(self.address_family) as knock:
            knock.connect(self.socket.getsockname())
        self._thread.join()
        self.server_close()
        self.notifier.stop()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.faults.clear()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().shutdown_request(request)

    def _serve(self) -> None:
        while not self._stopping:
            self.handle_request()
            self.books.catch_up()
