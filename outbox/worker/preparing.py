"""Turns claimed entries into calls. An entry that cannot be prepared fails alone."""

from functools import partial
from typing import Any

import structlog
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction

from outbox import handlers
from outbox.db import outages
from outbox.handlers import Call, Handler, Result, Verdict
from outbox.models import Entry

log = structlog.get_logger(__name__)

# How often an entry that waits for the operator, to put back a key for instance, is tried again.
_MISCONFIGURED_RETRY_SECONDS = 60


class Failed(Exception):
    """Some entry of the batch could not be prepared. `one_by_one` finds which."""


def together(handler: Handler[Any], entries: list[Entry]) -> list[Call]:
    try:
        return handler.prepare(entries)
    except outages.ERRORS:
        raise
    except Exception as error:
        raise Failed from error


def one_by_one(handler: Handler[Any], entries: list[Entry]) -> list[Call]:
    """An entry that cannot be prepared gets a call that only reports why."""
    calls = []
    for entry in entries:
        try:
            with transaction.atomic():
                calls += handler.prepare([entry])
        except outages.ERRORS:
            raise
        except Exception as error:
            calls.append(_not_prepared(entry, error))
    return calls


def _not_prepared(entry: Entry, error: Exception) -> Call:
    if isinstance(error, ImproperlyConfigured):
        for check in handlers.configuration_checks:
            check()
        log.error("entry waits for the operator", entry=entry.key, detail=str(error))
        wait: dict[str, Any] = {"uses_retry": False, "retry_after": _MISCONFIGURED_RETRY_SECONDS}
        return partial(Result, Verdict.RETRY, "misconfigured", str(error), sent=False, **wait)
    log.error("preparing failed", entry=entry.key, object=entry.subject, exc_info=error)
    why = type(error).__name__ if handlers.knows(entry) else "it has no handler in this version"
    detail = f"The call could not be prepared: {why}."
    return partial(Result, Verdict.RETRY, "error", detail, sent=False)
