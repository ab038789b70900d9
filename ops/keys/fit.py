"""Finds a wrong key early. Otherwise a process would store secrets that no other can open."""

from functools import cache
from typing import Any

from django.apps import apps
from django.conf import settings

from outbox.db import units
from payments.base.encryption import EncryptedField

_SAMPLE = 100


def columns() -> list[EncryptedField[Any, Any]]:
    return [
        field
        for model in apps.get_models()
        if not model._meta.proxy
        for field in model._meta.local_fields
        if isinstance(field, EncryptedField)
    ]


def require() -> None:
    """Raises `WrongKey` unless the keys open each column's oldest and newest secrets."""
    _try_once(*settings.ENCRYPTION_KEYS)


def require_before_writes() -> None:
    for model in {field.model for field in columns()}:
        units.subscribe(model, lambda *_: require())


@cache
def _try_once(*keys: str) -> None:
    for field in columns():
        stored = field.model._base_manager.values_list(field.name, flat=True)
        for secret in (*stored.order_by("pk")[:_SAMPLE], *stored.order_by("-pk")[:_SAMPLE]):
            if secret:
                secret.reveal()
