"""Tells a database that is down or busy, which is worth waiting for, from a fault of ours."""

from django.db import InterfaceError, OperationalError

ERRORS = (OperationalError, InterfaceError)


def cause(error: Exception) -> str:
    """Only the first line: the rest may quote a statement or a row."""
    return str(error).partition("\n")[0]
