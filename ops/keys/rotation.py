"""Re-encrypts every stored secret under the newest key, while the system runs."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from outbox.db import rows, units
from payments.base.encryption import EncryptedField, Secret, WrongKey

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


def reencrypt(field: EncryptedField[Any, Any], batch_size: int) -> Counter[str]:
    """Counts the values that it re-encrypted, and those that still need an older key."""
    counts: Counter[str] = Counter()
    for stale in _stale_batches(field, batch_size, counts):
        counts[REENCRYPTED] += _swap(field, stale)
    return counts


def _stale_batches(
    field: EncryptedField[Any, Any], size: int, counts: Counter[str]
) -> Iterator[dict[Any, Secret]]:
    """Each batch, and then whatever is still stale in it."""
    everything = field.model._base_manager.order_by("pk").values_list("pk", field.name)
    remaining = everything
    while batch := dict(remaining[:size]):
        remaining = everything.filter(pk__gt=next(reversed(batch)))
        stale = {pk: secret for pk, secret in batch.items() if secret and not secret.is_current}
        readable = {pk: secret for pk, secret in stale.items() if _opens(secret)}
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


def _opens(secret: Secret) -> bool:
    try:
        secret.reveal()
    except WrongKey:
        return False
    return True
