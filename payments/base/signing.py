"""Keyed digests under `SECRET_KEY`, which still verify while the key is being changed."""

import hmac

from django.conf import settings
from django.utils.crypto import salted_hmac


def sign(purpose: str, message: str | bytes) -> bytes:
    return _digest(purpose, message, settings.SECRET_KEY)


def verify(purpose: str, message: str | bytes, signature: bytes, *, length: int = 32) -> bool:
    """Whether `signature` is the first `length` bytes of the digest, under any of our keys."""
    return any(
        hmac.compare_digest(_digest(purpose, message, key)[:length], signature)
        for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    )


def _digest(purpose: str, message: str | bytes, key: str | bytes) -> bytes:
    return salted_hmac(purpose, message, secret=key, algorithm="sha256").digest()
