"""Checks that the encryption keys open the database's secrets, and moves those to the newest key.

A wrong key must be found early, or a process would store secrets that no other can open.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.apps import apps
from django.conf import settings

from outbox import handlers
from outbox.db import rows, units
from payments.base.encryption import EncryptedField, Secret

_SAMPLE = 100
REENCRYPTED, BUSY, UNREADABLE = "re-encrypted", "busy", "unreadable"

# A value is replaced only if it is still the one that was read, so no concurrent write is lost. A
# locked row is skipped: its unit of work may be about to write what it read, and waiting for it
# while we hold other rows could deadlock.
_SWAP = """
UPDATE {table} it SET {column} = swap.new
FROM unnest(%s::text[], %s::text[], %s::text[]) swap(pk, old, new)
WHERE it.{pk}::text = swap.pk AND it.{column} = swap.old AND it.{pk} = ANY(ARRAY(
    SELECT {pk} FROM {table} WHERE {pk} = ANY(%s) FOR NO KEY UPDATE SKIP LOCKED))
RETURNING it.{pk}
"""
_TRIES = 3


def encrypted_fields() -> list[EncryptedField[Any, Any]]:
    return [
        field
        for model in apps.get_models()
        if not model._meta.proxy
        for field in model._meta.local_fields
        if isinstance(field, EncryptedField)
    ]


def verify_encryption_keys() -> None:
    """Raises `WrongKey` if no sampled secret opens. One damaged secret must not stop everyone."""
    _verify_once(*settings.ENCRYPTION_KEYS)


def install() -> None:
    """Verifies the keys before a secret is stored, and when the worker cannot open one."""
    for model in {field.model for field in encrypted_fields()}:
        units.subscribe(model, lambda *_: verify_encryption_keys())
    handlers.configuration_checks.append(_verify)


def reencrypt(field: EncryptedField[Any, Any], batch_size: int) -> Counter[str]:
    """Counts the values that it re-encrypted, and those that still need an older key."""
    counts: Counter[str] = Counter()
    for stale in _stale_batches(field, batch_size, counts):
        counts[REENCRYPTED] += _swap(field, stale)
    return counts


@cache
def _verify_once(*keys: str) -> None:
    _verify()


def _verify() -> None:
    if not any(secret.opens for secret in _sample()):
        for secret in _sample():
            secret.reveal()  # It raises, unless the database has no secret yet.


def _sample() -> Iterator[Secret]:
    """Each column's oldest and newest secrets."""
    for field in encrypted_fields():
        stored = field.model._base_manager.values_list(field.name, flat=True)
        for order in ("pk", "-pk"):
            yield from filter(None, stored.order_by(order)[:_SAMPLE])


def _stale_batches(
    field: EncryptedField[Any, Any], size: int, counts: Counter[str]
) -> Iterator[dict[Any, Secret]]:
    """Each batch, and then whatever is still stale in it."""
    everything = field.model._base_manager.order_by("pk").values_list("pk", field.name)
    remaining = everything
    while batch := dict(remaining[:size]):
        remaining = everything.filter(pk__gt=next(reversed(batch)))
        stale = {pk: secret for pk, secret in batch.items() if secret and not secret.is_current}
        readable = {pk: secret for pk, secret in stale.items() if secret.opens}
        counts[UNREADABLE] += len(stale) - len(readable)
        for _ in range(_TRIES):
            if readable:
                yield readable
                again = everything.filter(pk__in=list(readable))
                readable = {pk: secret for pk, secret in again if secret and not secret.is_current}
        counts[BUSY] += len(readable)


def _swap(field: EncryptedField[Any, Any], stale: dict[Any, Secret]) -> int:
    table = rows.table(field.model)
    sql = _SWAP.format(table=table.name, pk=f'"{table.pk}"', column=f'"{field.column}"')
    old = [secret.stored for secret in stale.values()]
    new = [Secret.seal(secret.reveal()).stored for secret in stale.values()]
    with units.begin("reencrypt"):
        return len(rows.execute(rows.Statement(sql, [list(map(str, stale)), old, new, [*stale]])))
