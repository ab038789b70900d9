"""Text from outside, made safe to store."""

import re

# PostgreSQL stores neither NUL nor half of a surrogate pair.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str, limit: int) -> str:
    """Another system's words, cut to length, for where refusing them would lose an answer."""
    return UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text[:limit])
