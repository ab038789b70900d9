"""Confirmed publishing to RabbitMQ. Needs the `rabbitmq` extra."""

import contextlib
from collections import deque
from functools import cache
from urllib.parse import unquote, urlsplit

import amqp
from django.conf import settings

from outbox.handlers import Result, Verdict
from payments.events.models import Event

EXCHANGE = "paykeel.events"
_PERSISTENT = 2


class Publisher:
    """Safe to share between threads: each publication has a connection to itself."""

    def __init__(self, url: str) -> None:
        self._url = urlsplit(url)
        self._timeout = settings.WEBHOOK_TIMEOUT_SECONDS
        self._idle: deque[amqp.Channel] = deque()

    def publish(self, event: Event) -> Result:
        """Done only once the broker has put the event, durably, in every queue that wants it."""
        message = amqp.Message(
            event.payload.encode(),
            message_id=event.id,
            type=event.type,
            content_type="application/json",
            delivery_mode=_PERSISTENT,
            application_headers={"merchant": event.merchant_id},
        )
        try:
            channel = self._idle.pop()
        except IndexError:
            channel = None
        connection = channel.connection if channel else self._connection()
        try:
            channel = channel or _open(connection)
            channel.basic_publish_confirm(message, EXCHANGE, event.type, timeout=self._timeout)
        except (OSError, amqp.AMQPError, amqp.exceptions.MessageNacked) as error:
            _drop(connection)
            # After a restart the others are dead too, and each would cost an event one try.
            self.close()
            return Result(Verdict.RETRY, "unconfirmed", f"{type(error).__name__}: {error}")
        self._idle.append(channel)
        return Result(Verdict.DONE, "confirmed")

    def close(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                _drop(self._idle.pop().connection)

    def _connection(self) -> amqp.Connection:
        url, tls = self._url, self._url.scheme == "amqps"
        host = f"[{url.hostname}]" if ":" in str(url.hostname) else url.hostname
        return amqp.Connection(
            f"{host}:{url.port or (5671 if tls else 5672)}",
            userid=unquote(url.username or "guest"),
            password=unquote(url.password or "guest"),
            virtual_host=unquote(url.path[1:]) or "/",
            # Without the name, the library would accept any host's certificate.
            ssl={"server_hostname": url.hostname} if tls else False,
            connect_timeout=self._timeout,
        )


def _open(connection: amqp.Connection) -> amqp.Channel:
    connection.connect()
    # The library waits for ever in the steps that take no timeout, unless the socket has one.
    connection.sock.settimeout(connection.connect_timeout)
    channel = connection.channel()
    channel.exchange_declare(EXCHANGE, "topic", durable=True, auto_delete=False)
    return channel


def _drop(connection: amqp.Connection) -> None:
    """Close without the goodbye, which a hung broker would never answer."""
    with contextlib.suppress(OSError):
        connection.collect()


publisher = cache(Publisher)
