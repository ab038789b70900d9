"""An operator's commands, run in this process."""

import io
from typing import NamedTuple

from django.core.management import CommandError, call_command
from django.db import connection, transaction

from ops import audit, discovery


class Ran(NamedTuple):
    output: str
    progress: str
    error: str  # Empty if it would have exited with 0.


def run(*arguments):
    output, progress, error = io.StringIO(), io.StringIO(), ""
    try:
        call_command(*arguments, stdout=output, stderr=progress)
    except CommandError as stopped:
        error = str(stopped)
    return Ran(output.getvalue(), progress.getvalue(), error)


def breaches(since=None):
    lines = []
    audit.run(lines.append, since=since)
    return [line for line in lines if line.startswith("BREACH")]


def corrupt(sql):
    """Changes rows behind the back of the code, and of the triggers."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"SET LOCAL session_replication_role = replica; {sql}")


def found_after(damage, *, since=None):
    """What each check says of the damage, which is then rolled back."""
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN; SET LOCAL session_replication_role = replica; {damage}")
        try:
            found = {check: [] for check in discovery.gather("audit", "CHECKS")}
            for check, _, problem in audit.find_breaches(since):
                found[check].append(problem)
            return found
        finally:
            cursor.execute("ROLLBACK")
