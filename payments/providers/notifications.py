"""Providers' notifications, which are only hints to look operations up. Anyone can send one.

A request never waits for the provider. If its driver has to call out to read a notification, the
notification is stored and the worker reads it. Those are bounded for each provider account, and go
in a queue of their own, so that made-up ones are never ahead of the account's payments.
"""

import base64
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import structlog
from django.conf import settings
from django.db.models.functions import Lower
from django.utils import timezone
from django.utils.datastructures import CaseInsensitiveMapping

from outbox import entries, handlers, http
from outbox.db import rows, units
from outbox.db.units import Unit
from outbox.handlers import Call, Result, Verdict
from outbox.models import Entry, Pause
from payments.base import ids
from payments.base.encryption import Secret
from payments.base.errors import Code, Refusal
from payments.base.text import storable
from payments.providers import drivers, movements, replies, results, web_calls
from payments.providers.contract import Change, Forged, Unknown
from payments.providers.models import Provider

log = structlog.get_logger(__name__)

ACTION = "READ_NOTIFICATION"
QUEUE_PREFIX = "notifications:"

MAX_BYTES = 64 * 1024
# For one account: those that are unread, and those read within the window, which are then deleted.
MAX_STORED = 120
_WINDOW = timedelta(minutes=1)
# A burst is read at this pace, which leaves the provider's own rate limit to the payments.
_SPACING = timedelta(seconds=0.5)
# Then it is dropped, and never becomes a dead letter: polling finds out the same, only later.
_MAX_FAILURES, _MAX_AGE = 5, timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class Payload(handlers.Payload):
    sealed: str  # The headers and the body, encrypted, since either may hold a secret.


def receive(provider: Provider, headers: Mapping[str, str], body: bytes) -> None:
    """Raises `Forged`, or a `Refusal` if the notification is past a limit."""
    # A driver from elsewhere might call out without `outbox.http`, and so ignore the deadline.
    cap = nullcontext() if drivers.is_built_in(provider) else web_calls.limited(provider)
    try:
        with cap, http.deadline(time.monotonic()):  # Any call fails at once, and sends nothing.
            keys = drivers.of(provider).read_notification(headers, body)
    except (Unknown, http.NoReply):
        _defer(provider, headers, body)
    else:
        with units.begin("provider") as unit:
            _hint(unit, provider, keys)


def _defer(provider: Provider, headers: Mapping[str, str], body: bytes) -> None:
    if len(body) + sum(len(name) + len(value) for name, value in headers.items()) > MAX_BYTES:
        raise Refusal(Code.TOO_LARGE, f"A notification is at most {MAX_BYTES // 1024} KiB.")
    with units.begin("provider") as unit:
        hinted = _hint(unit, provider, _keys_by_reference(provider, body))
    with units.begin("provider") as unit:
        stored = _store(unit, provider, headers, body)
    if not (stored or hinted):
        detail = "Too many notifications have come for this account."
        raise Refusal(Code.RATE_LIMITED, detail, retry_after=_WINDOW.seconds)


def _keys_by_reference(provider: Provider, body: bytes) -> list[str]:
    """A notification whose `id` we know takes effect at once, however many others are waiting."""
    reference = (replies.json_object(body) or {}).get("id")
    if not isinstance(reference, str):
        return []
    known = Entry.objects.exclude(reference="").alias(searched=Lower("reference"))
    known = known.filter(searched=storable(reference, 255).lower(), destination=provider.id)
    return list(known.values_list("key", flat=True))


def _store(unit: Unit, provider: Provider, headers: Mapping[str, str], body: bytes) -> bool:
    destination = QUEUE_PREFIX + provider.id
    unit.lock_name(destination)  # Or requests that count at the same time would all find room.
    kept = Entry.objects.filter(destination=destination)
    ends = list(kept.values_list("ended_at", flat=True))
    if old := sum(end is not None and end < unit.now - _WINDOW for end in ends):
        kept.filter(ended_at__lt=unit.now - _WINDOW).only("key").delete()
    if len(ends) - old >= MAX_STORED:
        return False
    sealed = Secret.seal(json.dumps([dict(headers), base64.b64encode(body).decode()]))
    entry = entries.enqueue(
        unit,
        ACTION,
        key=f"notification:{ids.new('ntf')}",
        merchant_id=provider.merchant_id,
        destination=destination,
        subject=provider.id,
        reason="from the provider",
        payload=Payload(sealed=sealed.stored).as_json(),
    )
    entry.due_at = unit.now + ends.count(None) * _SPACING
    return True


def _hint(unit: Unit, provider: Provider, named: Sequence[str | Change]) -> list[Entry]:
    movements.notice(unit, provider, [change for change in named if isinstance(change, Change)])
    keys = [storable(key, 200) for key in named if isinstance(key, str)]
    return entries.hint(unit, key=keys, destination=provider.id)


class NotificationHandler(handlers.Handler[Provider]):
    background = True
    alone = True  # It locks the entries that it hints at.

    def prepare(self, entries: list[Entry]) -> list[Call]:
        providers = rows.by_id(Provider, (entry.subject for entry in entries))
        paused = rows.by_id(Pause, providers)
        return [
            partial(_read, providers[e.subject], e, paused=e.subject in paused) for e in entries
        ]

    def lock(self, unit: Unit, entries: list[Entry]) -> Mapping[str, Provider]:
        return rows.by_id(Provider, (entry.subject for entry in entries))

    def record(self, unit: Unit, subject: Provider, entry: Entry, result: Result) -> None:
        _hint(unit, subject, result.answer or [])

    def moves_money(self, entry: Entry) -> bool:
        return False


def _read(provider: Provider, entry: Entry, *, paused: bool) -> Result:
    if timezone.now() - entry.created_at > _MAX_AGE:
        return Result(Verdict.DONE, "dropped", "It is too old to matter.", sent=False)
    if paused:
        return Result(Verdict.WAIT, "paused", sent=False)
    try:
        headers, body = json.loads(Secret(Payload.of(entry).sealed).reveal())
        driver = drivers.of(provider)
        keys = driver.read_notification(CaseInsensitiveMapping(headers), base64.b64decode(body))
    except Forged:
        return Result(Verdict.DONE, "forged", "The provider does not confirm it.", sent=False)
    except (Unknown, http.NoReply) as error:
        failed = results.unknown(error, sent=False)
    except Exception as error:
        log.exception("notification unreadable", entry=entry.key)
        failed = Result(Verdict.RETRY, "error", f"{type(error).__name__} was raised.", sent=False)
    else:
        return Result(Verdict.DONE, "read", sent=False, answer=keys)
    if entry.failures < min(_MAX_FAILURES, len(settings.OUTBOX_RETRY_SCHEDULE)):
        return failed
    return Result(Verdict.DONE, "dropped", failed.detail, sent=False)
