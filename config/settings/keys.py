"""Secrets. None has a default."""

from cryptography.fernet import Fernet

from config.settings import read


def _fernet_keys(value: str) -> list[str]:
    # OpenSSL writes standard base64, and Fernet reads only the URL-safe kind.
    keys = read.each(str)(value.translate(str.maketrans("+/", "-_")))
    if not [Fernet(key) for key in keys]:
        raise ValueError
    return keys


def _long(value: str) -> str:
    if len(value) < 32:
        raise ValueError
    return value


SECRET_KEY = read.setting(
    "SECRET_KEY", _long, "at least 32 random characters (make one with `openssl rand -hex 32`)"
)
SECRET_KEY_FALLBACKS = read.setting(
    "SECRET_KEY_FALLBACKS", read.each(_long), "earlier secret keys, separated by commas", ""
)
ENCRYPTION_KEYS = read.setting(
    "ENCRYPTION_KEYS",
    _fernet_keys,
    "Fernet keys separated by commas, newest first (make one with `openssl rand -base64 32`)",
)
METRICS_TOKEN = read.text("METRICS_TOKEN") or None
