"""JSON in and out. The API speaks nothing else, whatever the headers say."""

import json
from collections import Counter
from typing import Any

import orjson
from rest_framework import renderers

from payments.base.errors import invalid


def parse(body: bytes | str) -> Any:
    """No body at all is an empty object."""
    try:
        return json.loads(body or "{}", object_pairs_hook=_object)
    except RecursionError:
        raise invalid("body", "The JSON is nested too deeply.") from None
    except ValueError as error:
        raise invalid("body", f"This is not valid JSON: {error}") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise invalid("body", f"The field {name[:100]!a} is given more than once.")
    return members


class Renderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, *args: Any, **kwargs: Any) -> bytes:
        return b"" if data is None else orjson.dumps(data)
