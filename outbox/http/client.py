"""Making a call."""

import http.client
import ssl
import time
from collections.abc import Mapping

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

from outbox.http import deadlines, messages, origins
from outbox.http.pool import pool
from outbox.http.replies import Abort, Failure, Reply


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str],
    body: bytes | None = None,
    guarded: bool = False,
    max_bytes: int = 1024 * 1024,
    truncate: bool = False,
) -> Reply:
    """Send one request and return its reply, whatever the status, or raise `Failure`.

    `guarded` is for a URL that a merchant chose: see `guard.permits`. `truncate` is for a caller
    that needs only the status: a body that is too long, too slow or cut short is then no failure.
    """
    if connections[DEFAULT_DB_ALIAS].in_atomic_block:
        raise RuntimeError("An HTTP call must not be made inside a database transaction.")
    ends_at = time.monotonic() + deadlines.time_left(settings.PROVIDER_TIMEOUT_SECONDS)
    allowed = tuple(settings.WEBHOOK_ALLOWED_NETWORKS) if guarded else None
    origin = connection = None
    sent = False
    try:
        origin, path = origins.split(url, allowed)
        deadlines.seconds_until(ends_at)
        connection = pool.take(origin)
        encoded = connection.encode(method, path, headers, body or b"")
        connection.prepare(ends_at=ends_at, max_bytes=max_bytes)
        sent = True
        reply = connection.exchange(method, encoded, max_bytes=max_bytes, truncate=truncate)
    except messages.ERRORS as error:
        if connection:
            connection.close()
        where = f"{origins.authority(origin.host, origin.port)}: " if origin else ""
        # The cause is dropped, since libraries quote URLs and headers in their errors.
        raise Failure(where + _describe(error), sent=sent) from None
    if not connection.is_closed:
        pool.keep(connection)
    return reply


def _describe(error: Exception) -> str:
    match error:
        case Abort():
            return str(error)
        case TimeoutError():
            return "timed out"
        case ssl.SSLCertVerificationError():
            return f"the certificate is not trusted ({error.verify_message})"
        case ssl.SSLError():
            return f"TLS failed ({error.reason})"
        case http.client.RemoteDisconnected():
            return "the connection was closed without a reply"
        case http.client.IncompleteRead():
            return "the reply was cut short"
        case OSError():
            return (error.strerror or "the connection failed").lower()
        case ValueError():
            return "the request is malformed"
    return "the reply is not valid HTTP"
