"""Input fields that refuse what is ambiguous, and accept what is only untidy."""

import math
from typing import Any
from urllib.parse import urlsplit

import orjson
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from payments.base import ids, money
from payments.base.text import UNSTORABLE


class Integer(serializers.IntegerField):
    def to_internal_value(self, data: Any) -> int:
        if type(data) is not int:
            raise ValidationError("Must be a JSON integer, without quotes or decimals.")
        return data


class Amount(Integer):
    """JavaScript sends `null` for NaN, and an amount that is left out often means all of it."""

    def __init__(self, *, refuse_null: bool = True, **options: Any) -> None:
        self.refuse_null = refuse_null
        options.setdefault("min_value", 1)
        options.setdefault("help_text", "In the currency's minor units: 3000 is 30.00 EUR.")
        super().__init__(max_value=money.MAX_AMOUNT, **options)


class Boolean(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise ValidationError("Must be true or false, without quotes.")
        return data


class Text(serializers.CharField):
    """Kept exactly as sent."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": 255, "trim_whitespace": False, **options})
        # DRF's own checks for these two step through the text in Python, a character at a time.
        self.validators = [v for v in self.validators if "Prohibit" not in type(v).__name__]

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise ValidationError("Must be a string.")
        _check_text(data)
        return data


class Id(Text):
    """Set `refuse_null` where leaving the id out means all objects, and not this one."""

    def __init__(self, *, refuse_null: bool = False, **options: Any) -> None:
        self.refuse_null = refuse_null
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> str:
        if cleaned := ids.clean(super().to_internal_value(data)):
            return cleaned
        raise ValidationError("This is not an id.")


class Currency(Text):
    def to_internal_value(self, data: Any) -> str:
        code = super().to_internal_value(data).strip().upper()
        if not money.is_currency(code):
            raise ValidationError("Must be an ISO 4217 currency code, such as EUR.")
        return code


class Url(Text):
    """An address that a browser is sent to."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": 1000, **options})

    def to_internal_value(self, data: Any) -> str:
        url = super().to_internal_value(data).strip()
        if not is_web_address(url):
            raise ValidationError("Must be an http or https URL.")
        return url


class Choice(serializers.ChoiceField):
    """One of some words, in any letter case."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str):
            wanted = data.strip().replace("-", "_").replace(" ", "_").lower()
            for choice in self.choices:
                if choice.lower() == wanted:
                    return choice
        raise ValidationError(f"Must be one of: {', '.join(self.choices)}.")


class List(serializers.ListField):
    """Counts its items before it reads them. DRF's own reads them all first."""

    def run_child_validation(self, data: Any) -> Any:
        if self.max_length is not None and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return super().run_child_validation(data)


@extend_schema_field({"type": "object", "additionalProperties": {}})
class Document(serializers.JSONField):
    """A JSON object of the caller's own, such as `metadata`."""

    MAX_BYTES = 32 * 1024
    MAX_DEPTH = 10

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise ValidationError("Must be a JSON object.")
        zeros = self._check(data, 1)
        if max(len(orjson.dumps(data)), zeros) > self.MAX_BYTES:
            limit = f"{self.MAX_BYTES // 1024} KiB of JSON, with its numbers written out in full"
            raise ValidationError(f"Must be at most {limit}.")
        return data

    def _check(self, value: Any, depth: int) -> int:
        """Returns how many zeros PostgreSQL adds to it, by writing out numbers such as 1e-300."""
        if isinstance(value, str):
            _check_text(value)
        elif isinstance(value, dict | list):
            if depth > self.MAX_DEPTH:
                raise ValidationError(f"Must be nested at most {self.MAX_DEPTH} deep.")
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            return sum(self._check(part, depth + 1) for part in parts)
        elif value is not None and not (abs(value) < 2**63 and math.isfinite(value)):
            raise ValidationError("A number here must be below 2^63. Send it as a string.")
        elif value and abs(value) < 1:
            return int(-math.log10(abs(value)))
        return 0


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018  (It raises if the port is not a number.)
    except ValueError:
        return False
    plain = url.isprintable() and " " not in parts.netloc
    return plain and parts.scheme in ("http", "https") and bool(parts.hostname)


def _check_text(text: str) -> None:
    if UNSTORABLE.search(text):
        raise ValidationError("Must not contain NUL or a lone surrogate.")
