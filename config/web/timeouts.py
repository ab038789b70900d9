"""Bounds how long a request's queries may take. A unit of work sets its own limits.

They are set with each transaction, since a pooler in transaction mode keeps no session's settings.
Commands have none, so `audit` and `migrate` take as long as they need.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from django.db import connection
from django.http import HttpRequest, StreamingHttpResponse
from psycopg.pq import TransactionStatus

from config.web.middleware import Handler
from outbox.db.units import Execute, Unit, execute_after

LIMITS = ["SET LOCAL lock_timeout = '2s'", "SET LOCAL statement_timeout = '15s'"]


def limit_queries(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> Any:
        with applied():
            response: Any = get_response(request)
        if type(response) is StreamingHttpResponse:  # An export. A FileResponse makes no queries.
            response.streaming_content = _limited(iter(response.streaming_content))  # type: ignore[arg-type]
        return response

    return middleware


def applied() -> AbstractContextManager[None]:
    return connection.execute_wrapper(_with_limits)


def _limited(chunks: Iterator[bytes]) -> Iterator[bytes]:
    while True:
        with applied():
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk


def _with_limits(execute: Execute, sql: str, params: Any, many: bool, context: Any) -> Any:
    database = context["connection"]
    starts_transaction = database.connection.pgconn.transaction_status == TransactionStatus.IDLE
    needed = starts_transaction and not isinstance(database.execute_wrappers[-1], Unit)
    return execute_after(LIMITS if needed else [], execute, sql, params, many, context)
