"""Finds a wrong key early. Otherwise a process would store secrets that no other can open."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from django.apps import apps
from django.conf import settings

from outbox import handlers
from outbox.db import units
from payments.base.encryption import EncryptedField, Secret, WrongKey

_SAMPLE = 100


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


@cache
def _verify_once(*keys: str) -> None:
    _verify()


def _verify() -> None:
    failure = None
    for secret in _sample():
        try:
            secret.reveal()
        except WrongKey as error:
            failure = error
        else:
            return
    if failure:
        raise failure


def _sample() -> Iterator[Secret]:
    """Each column's oldest and newest secrets."""
    for field in encrypted_fields():
        stored = field.model._base_manager.values_list(field.name, flat=True)
        for order in ("pk", "-pk"):
            yield from filter(None, stored.order_by(order)[:_SAMPLE])
