"""Sockets that keep a call's deadline.

A socket's own timeout starts again with every byte, so a server that sends one byte a second
could hold a thread for ever. These shorten their timeout before each wait.
"""

import functools
import os
import socket
import ssl
from typing import Any

from outbox.http.deadlines import seconds_until
from outbox.http.replies import Abort

# Setting a timeout is a system call. A quick exchange skips it, and a slow one may end this late.
_SLACK_SECONDS = 0.02


class Socket(socket.socket):
    ends_at = 0.0
    budget = 0

    def limit(self, *, ends_at: float, budget: int) -> None:
        """Start an exchange that must be over by `ends_at`, and may receive `budget` bytes."""
        self.ends_at, self.budget = ends_at, budget

    def settimeout(self, seconds: float | None) -> None:
        """Take the time from the deadline, whatever the caller asks for."""
        self._keep_deadline()

    def sendall(self, *arguments: Any) -> None:
        self._keep_deadline()
        super().sendall(*arguments)

    def send(self, *arguments: Any) -> int:
        self._keep_deadline()
        return super().send(*arguments)

    def recv_into(self, *arguments: Any) -> int:
        if self.budget <= 0:
            raise Abort("the reply is too large")
        self._keep_deadline()
        count = super().recv_into(*arguments)
        self.budget -= count
        return count

    def _keep_deadline(self) -> None:
        seconds = seconds_until(self.ends_at)
        if not seconds - _SLACK_SECONDS < (self.gettimeout() or -1) < seconds + _SLACK_SECONDS:
            super().settimeout(seconds)


class _TLSSocket(Socket, ssl.SSLSocket):
    def settimeout(self, seconds: float | None) -> None:
        if self.ends_at:
            super().settimeout(seconds)
        else:  # `ssl` is copying the plain socket's timeout, for the handshake.
            ssl.SSLSocket.settimeout(self, seconds)


def secure(plain: Socket, host: str) -> Socket:
    """Shake hands with `host`. Python applies one timeout to the whole handshake."""
    context = tls_context()
    plain.settimeout(None)
    secured = context.wrap_socket(plain, server_hostname=host.rstrip("."))
    assert isinstance(secured, _TLSSocket)
    return secured


@functools.cache
def tls_context() -> ssl.SSLContext:
    """Trusts the authorities in REQUESTS_CA_BUNDLE if it is set, and otherwise the system's."""
    context = ssl.create_default_context(cafile=os.environ.get("REQUESTS_CA_BUNDLE") or None)
    context.sslsocket_class = _TLSSocket
    return context
