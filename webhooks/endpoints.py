"""What merchants and support can do to an endpoint."""

import hashlib
from datetime import timedelta
from typing import Any

import orjson

from outbox import entries
from outbox.db import rows
from outbox.db.units import Unit
from payments.base.encryption import Secret
from payments.base.errors import Code, Refusal, not_found
from webhooks import addresses, deliveries, signing
from webhooks.models import Endpoint, Status

# Each endpoint adds a row to the transaction of every event.
MAX_ENDPOINTS = 16
# Each one adds two signatures to every try.
MAX_OLD_SECRETS = 4
OVERLAP = timedelta(days=1)
NOT_DELETED = [Status.ACTIVE, Status.DISABLED]


def create(unit: Unit, merchant_id: str, *, url: str, events: list[str] | None = None) -> Endpoint:
    addresses.check(url)
    unit.lock_name(f"endpoints:{merchant_id}")  # Or two requests could both take the last place.
    if len(rows.select(Endpoint, merchant_id=merchant_id, status=NOT_DELETED)) >= MAX_ENDPOINTS:
        detail = f"A merchant has at most {MAX_ENDPOINTS} webhook endpoints. Delete one first."
        raise Refusal(Code.LIMIT_EXCEEDED, detail)
    secret = Secret.seal(signing.new_secret())
    return unit.add(
        Endpoint(
            merchant_id=merchant_id, url=url, events=events, secret=secret, created_at=unit.now
        )
    )


def lock(unit: Unit, merchant_id: str, endpoint_id: str) -> Endpoint:
    """Locks an endpoint that is not deleted. The functions below need that lock."""
    for endpoint in unit.lock(
        Endpoint, id=endpoint_id, merchant_id=merchant_id, status=NOT_DELETED
    ):
        return endpoint
    raise not_found("webhook endpoint")


def update(endpoint: Endpoint, **changes: Any) -> Endpoint:
    """Changes any of `url`, `events` and `status`. Waiting deliveries follow a new URL."""
    if "url" in changes:
        addresses.check(changes["url"])
        endpoint.url = changes["url"]
    if "events" in changes:
        endpoint.events = changes["events"]
    if changes.get("status") == Status.ACTIVE:
        endpoint.status, endpoint.disabled_reason = Status.ACTIVE, None
    elif changes.get("status") == Status.DISABLED:
        disable(endpoint, reason="requested")
    return endpoint


def disable(endpoint: Endpoint, *, reason: str) -> None:
    """It gets no more deliveries, and those that were waiting are skipped as they fall due."""
    if endpoint.status == Status.ACTIVE:
        endpoint.status, endpoint.disabled_reason = Status.DISABLED, reason


def delete(unit: Unit, endpoint: Endpoint) -> Endpoint:
    endpoint.status = Status.DELETED
    deliveries.withdraw_failing(unit, endpoint)
    entries.resume(unit, endpoint.id)  # The worker skips its backlog only if it is not paused.
    return endpoint


def rotate_secret(unit: Unit, endpoint: Endpoint, *, overlap: timedelta = OVERLAP) -> Endpoint:
    """Makes a new secret. The old ones sign as well, for no longer than `overlap`.

    All of them are kept, so that rotating twice by mistake does not cut off a receiver.
    """
    now, end = unit.now.timestamp(), (unit.now + overlap).timestamp()
    old = {secret: min(until, end) for secret, until in endpoint.old_secrets_at(now).items()}
    if overlap and len(old) >= MAX_OLD_SECRETS:
        detail = f"{len(old)} old secrets still sign. Wait, or end them with an overlap of 0."
        raise Refusal(Code.INVALID_STATE, detail)
    old[endpoint.secret.reveal()] = end
    endpoint.old_secrets = Secret.seal(orjson.dumps(old).decode()) if overlap else None
    endpoint.secret = Secret.seal(signing.new_secret())
    return endpoint


def secret_receipt(secret: str, idempotency_key: str) -> str:
    """Ties a secret to the request that made it, so that only that request's replay shows it."""
    return hashlib.sha256(f"{secret}:{idempotency_key}".encode()).hexdigest()
