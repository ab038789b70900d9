"""Reads the numbers that operators give in settings and command options."""

_LONGEST_SECONDS = 10**9  # Thirty years. Far more would overflow a date.


def duration(value: str) -> float:
    if not 0 < (number := float(value)) <= _LONGEST_SECONDS:
        raise ValueError(value)
    return number


def positive(value: str) -> int:
    if (number := int(value)) < 1:
        raise ValueError(value)
    return number
