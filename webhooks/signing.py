"""The two signatures that every delivery carries, so that any stock verifier will do."""

import hmac
from base64 import b64decode, b64encode
from collections.abc import Sequence
from secrets import token_bytes

_PREFIX = "whsec_"


def headers(*, event_id: str, body: bytes, secrets: Sequence[str], at: int) -> dict[str, str]:
    """Sign one try, made at Unix time `at`, with each of an endpoint's secrets."""
    standard = f"{event_id}.{at}.".encode() + body
    stripe = f"{at}.".encode() + body
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(at),
        "webhook-signature": " ".join(_standard_signature(s, standard) for s in secrets),
        "Paykeel-Signature": f"t={at}," + ",".join(_stripe_signature(s, stripe) for s in secrets),
    }


def new_secret() -> str:
    return _PREFIX + b64encode(token_bytes(32)).decode()


def _standard_signature(secret: str, message: bytes) -> str:
    """Standard Webhooks keys the hash with the secret's decoded bytes."""
    digest = _sign(b64decode(secret.removeprefix(_PREFIX)), message)
    return f"v1,{b64encode(digest).decode()}"


def _stripe_signature(secret: str, message: bytes) -> str:
    """Stripe keys it with the secret as written, prefix and all."""
    return f"v1={_sign(secret.encode(), message).hex()}"


def _sign(key: bytes, message: bytes) -> bytes:
    # Not `hmac.digest`, which gives up the GIL for a few microseconds of work, and then queues.
    return hmac.new(key, message, "sha256").digest()
