"""Reads settings from the environment. A missing or wrong one raises a sentence that names it."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

import environ

from ops.errors import CannotRun
from ops.numbers import duration, positive

T = TypeVar("T")


def setting(name: str, parse: Callable[[str], T], expected: str, default: str | None = None) -> T:
    """Parse the variable `name`. Errors never repeat its value, which may be a secret."""
    value = text(name) or default
    if value is None:
        raise CannotRun(f"{name} is not set: it must be {expected}.")
    try:
        return parse(value)
    except ValueError:
        raise CannotRun(f"{name} must be {expected}.") from None


def text(name: str) -> str:
    # Not `Env.str`, which takes a secret that starts with "$" for the name of another variable.
    return str(environ.Env.ENVIRON.get(name, "")).strip()


def seconds(name: str, default: float) -> float:
    return setting(name, duration, "a number of seconds above 0, such as 5 or 0.5", str(default))


def count(name: str, default: int) -> int:
    return setting(name, positive, "a whole number above 0", str(default))


def days(name: str, default: int, *, least: int = 1) -> int:
    allowed = range(least, 36_501)
    expected = f"a whole number of days, from {least} to {allowed[-1]}"
    return setting(name, lambda value: allowed[allowed.index(int(value))], expected, str(default))


def choice(name: str, default: str, *others: str) -> str:
    choices = [default, *others]
    expected = f"one of {', '.join(choices)}"
    return setting(name, lambda value: choices[choices.index(value.lower())], expected, default)


def each(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    """A parser of lists whose items are separated by commas or spaces."""

    def parse_all(value: str) -> list[T]:
        items = value.replace(",", " ").split()
        if value and not items:
            raise ValueError(value)
        return [parse(item) for item in items]

    return parse_all


def url(*schemes: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        parts = urlsplit(value)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError(value)
        return value

    return parse
