"""Text from outside, made safe to store."""

import re

# PostgreSQL stores neither NUL nor half of a surrogate pair.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str, limit: int) -> str:
    """Truncates and cleans text that cannot be refused, such as a provider's error message."""
    return UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text[:limit])
