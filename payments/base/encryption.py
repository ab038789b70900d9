"""Secrets at rest. They stay sealed in memory too, until the one place that needs them."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models

from outbox.fields import Get, Set


class WrongKey(ImproperlyConfigured):
    """A configuration error: no payment may fail or use up a retry because of it."""


@dataclass(frozen=True, slots=True, repr=False)
class Secret:
    stored: str  # The ciphertext.

    @classmethod
    def seal(cls, text: str) -> "Secret":
        """Encrypts under the newest key."""
        return cls(_cipher(*settings.ENCRYPTION_KEYS).encrypt(text.encode()).decode())

    def reveal(self) -> str:
        try:
            return _cipher(*settings.ENCRYPTION_KEYS).decrypt(self.stored).decode()
        except InvalidToken:
            raise WrongKey(
                "No key in ENCRYPTION_KEYS opens the stored secrets. Put the old key back."
            ) from None

    @property
    def opens(self) -> bool:
        return self._opens_with(*settings.ENCRYPTION_KEYS)

    @property
    def is_current(self) -> bool:
        return self._opens_with(settings.ENCRYPTION_KEYS[0])

    def _opens_with(self, *keys: str) -> bool:
        try:
            _cipher(*keys).decrypt(self.stored)
        except InvalidToken:
            return False
        return True

    def __repr__(self) -> str:
        return "<secret>"


class EncryptedField(models.Field[Set, Get]):
    """Holds a `Secret`. It takes no plain text, so none can be stored by mistake."""

    _pyi_private_set_type: Secret
    _pyi_private_get_type: Secret
    empty_strings_allowed = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "editable": False})

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: object) -> Secret | None:
        return None if value is None else Secret(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else value.stored


@cache
def _cipher(*keys: str) -> MultiFernet:
    return MultiFernet([Fernet(key) for key in keys])
