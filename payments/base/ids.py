"""Ids: a prefix that names the type, and 26 characters that sort by time (TypeID)."""

import re
from functools import partial

from typeid import TypeID

from outbox.fields import KeyField

_PATTERN = re.compile(r"[a-z]{2,8}_[0-9a-hjkmnp-tv-z]{26}")


def new(prefix: str) -> str:
    return str(TypeID(prefix))


def field(prefix: str) -> KeyField[str, str]:
    """A primary key that makes its own ids."""
    return KeyField(primary_key=True, default=partial(new, prefix), editable=False)


def clean(text: str) -> str | None:
    """The id that someone typed or pasted, or None if no id looks like that."""
    text = text.strip().lower()
    return text if _PATTERN.fullmatch(text) else None
