"""The least of HTTP/1.1. The stub and the load share the cores with the side that they time."""

import asyncio
import re
from typing import NamedTuple, cast

_LENGTH = re.compile(rb"\ncontent-length: *(\d+)", re.IGNORECASE)


class Message(NamedTuple):
    head: bytes
    body: bytes

    @property
    def subject(self) -> bytes:
        """A request's path, or a reply's status."""
        return self.head.split(b" ", 2)[1]

    def header(self, name: bytes) -> bytes:
        found = re.search(rb"\n%s: *([^\r]*)" % name, self.head, re.IGNORECASE)
        return found[1] if found else b""


class Connection(asyncio.Protocol):
    """Cuts the stream into messages, which must state their length if they have a body."""

    _unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        head, ended, body = self._unread.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if ended and len(body) >= (int(length[1]) if length else 0):
            self._unread = b""  # Nobody here pipelines.
            self.receive(Message(head, body))

    def receive(self, message: Message) -> None:
        raise NotImplementedError
