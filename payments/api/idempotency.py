"""Makes a request safe to send again.

A key's record commits with the request's own changes. A duplicate waits for that transaction,
and then finds the record, so there is no "in progress" state to clean up after a crash.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from django.db import OperationalError

from outbox.db import outages, rows
from outbox.db.units import Unit
from payments.api.models import IdempotencyKey
from payments.base import signing
from payments.base.errors import Code, Refusal, invalid

HEADER = "Idempotency-Key"
_MAX_KEY_LENGTH = 255
_PURPOSE = "idempotency"


@dataclass(frozen=True)
class KeyedRequest:
    id: str
    merchant_id: str
    request: str

    @classmethod
    def of(cls, merchant_id: str, key: str, *, path: str, body: Any) -> "KeyedRequest":
        if len(key) > _MAX_KEY_LENGTH:
            raise invalid(HEADER, f"{HEADER} is at most {_MAX_KEY_LENGTH} characters long.")
        digest = hashlib.sha256(f"{merchant_id}:{key}".encode()).hexdigest()
        return cls(digest[:32], merchant_id, json.dumps([path, body], sort_keys=True, default=str))

    def store(self, unit: Unit, outcome: Any) -> None:
        """Stores the id of the object that the request made, or the refusal that was committed."""
        record = rows.new(
            IdempotencyKey,
            id=self.id,
            merchant_id=self.merchant_id,
            # Keyed, since the request may hold a gift card number that a plain hash would give up.
            fingerprint=signing.sign(_PURPOSE, self.request).hex(),
            created_at=unit.now,
        )
        if isinstance(outcome, Refusal):
            parts = {"code": outcome.code, "detail": outcome.detail, "field": outcome.field}
            record.refusal = parts | outcome.extra
        else:
            record.object_id = outcome.pk
        unit.add(record)


def find_previous(unit: Unit, requests: list[KeyedRequest]) -> dict[KeyedRequest, IdempotencyKey]:
    """Waits for duplicates that are still running, and returns the keys' stored outcomes."""
    keys = sorted(request.id for request in requests)
    for key in keys:
        unit.lock_name(key)
    try:
        records = rows.by_id(IdempotencyKey, keys)
    except OperationalError as error:
        if outages.is_lock_timeout(error):
            detail = "A request with this key is still running. Send it again."
            raise Refusal(Code.REQUEST_IN_PROGRESS, detail) from None
        raise
    return {it: _matching(it, records[it.id]) for it in requests if it.id in records}


def _matching(request: KeyedRequest, record: IdempotencyKey) -> IdempotencyKey:
    if not signing.verify(_PURPOSE, request.request, bytes.fromhex(record.fingerprint)):
        detail = f"This {HEADER} was used for a different request."
        raise Refusal(Code.IDEMPOTENCY_KEY_REUSED, detail)
    return record
