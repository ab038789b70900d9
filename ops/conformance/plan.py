"""What a run is pointed at."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    base_url: str
    secret: str
    deduplicates: bool

    @classmethod
    def read(cls, text: str) -> "Target":
        """Read the settings that `add_provider` takes, or raise a ValueError that names one."""
        try:
            settings = json.loads(text)
        except (ValueError, RecursionError):
            settings = None
        if not isinstance(settings, dict):
            raise ValueError('Give {"base_url": "...", "secret": "..."} as JSON on standard input.')
        base_url, secret = settings.get("base_url"), settings.get("secret")
        lifetime = settings.get("key_lifetime_seconds", 86_400)
        if not isinstance(base_url, str) or not base_url.startswith(("http://", "https://")):
            raise ValueError("base_url must be an http(s) URL.")
        if not isinstance(secret, str) or not secret:
            raise ValueError("secret must be a string that is not empty.")
        if type(lifetime) not in (int, float) or lifetime < 0:
            raise ValueError("key_lifetime_seconds must be a number, 0 or more.")
        return cls(base_url.rstrip("/"), secret, deduplicates=lifetime > 0)


@dataclass(frozen=True)
class Plan:
    amount: int
    currency: str
    wait: float
    gift_token: str | None = None
    card_token: str | None = None
    declined_card_token: str | None = None
    challenge_card_token: str | None = None
    hosted_page: bool = False
    payout_token: str | None = None
