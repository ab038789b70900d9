"""What an app's `audit` module is made of. The `audit` command finds one in any installed app.

It lists its `CHECKS`, and may list under `UNFINISHED` queries that each select lines of text about
work in progress. Checks are written in SQL, so that they share no mistake with the code they judge.

`audit --since` runs the same checks on less. An app's `CHANGED` are queries for the subjects that
changed in the period, and its `EXTRACTS` say which rows of its tables belong to those. `CHILDREN`
lists each table whose rows are audited with a parent, and the column that names that parent.
"""

from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

_SINCE, _WHOLE = ":since", ":whole_"
CHANGED_TABLE = "changed_subjects"


class Promise(StrEnum):
    ALL_OR_NOTHING = "All or nothing"
    AT_MAX_ONCE = "At most once"
    UNKNOWN_IS_NOT_FAILED = "Unknown is not failed"
    NOTHING_IS_STRANDED = "Nothing is stranded"
    BOOKS_BALANCE = "The books balance"
    RECORD_IS_WHOLE = "The record is whole"
    MERCHANTS_ARE_APART = "Merchants are apart"
    PROVIDERS_WORD = "The provider's word is recorded"
    MONEY_GOES_BACK_ONCE = "Money goes back once, and can be spent"


class Check(NamedTuple):
    """`sql` selects a row for each breach: an id, and then the values that fill in `problem`.

    In an audit of a period it sees only the extracts, so it may compare only rows of one subject.
    One that reaches further needs `whole_tables`, and can limit itself with `recent`.
    """

    promise: Promise
    problem: str
    sql: str
    whole_tables: bool = False


class Extract(NamedTuple):
    """The rows of `table` whose `column` is among `owners`. It needs an index on that column.

    A lateral or correlated subquery may look its rows up only by the columns that are `indexed`.
    """

    table: str
    column: str
    owners: str = f"SELECT id FROM {CHANGED_TABLE}"
    indexed: tuple[str, ...] = ()


def recent(column: str, *, margin: str = "0") -> str:
    """A condition: the time in `column` is in the audited period, or the margin before it.

    In a full audit, the period is all time.
    """
    return f"{column} >= ({_SINCE} - interval '{margin}') AT TIME ZONE 'UTC'"


def recent_day(column: str) -> str:
    """The same for a date, with a margin for days that are summed late or begin early."""
    return f"{column} >= {_SINCE} - interval '2 days'"


def whole(table: str) -> str:
    """The real table, for a rare look-up by the subject, which is not worth making an extract."""
    return f"{_WHOLE}{table}"


def for_period(sql: str, since: datetime | None, *, schema: str = "") -> str:
    """Fills in the start of the period, and the schema of the tables that extracts hide.

    The start has no time zone, which lets the planner work out each margin once, and not per row.
    """
    start = since.astimezone(UTC).replace(tzinfo=None) if since else "-infinity"
    return sql.replace(_SINCE, f"timestamp '{start}'").replace(_WHOLE, schema and f"{schema}.")


def unpurged(column: str, horizon: str) -> str:
    """A condition: `purge` has left everything of its kind from the time in `column` on."""
    since = f"SELECT whole_since FROM ops_horizon WHERE name = '{horizon}'"
    return f"{column} >= coalesce(({since}), '-infinity')"


def announced(table: str, events: dict[str, str]) -> Check:
    """`events` gives the type of event that is due to each status, once a row has reached it."""
    due = ", ".join(f"('{status}', '{event}')" for status, event in events.items())
    return Check(
        Promise.RECORD_IS_WHOLE,
        "became {} with no {} event",
        f"""
        SELECT it.id, due.status, due.type
        FROM {table} it JOIN events_transition t ON t.object_id = it.id
        JOIN (VALUES {due}) due(status, type) ON due.status = t.target
        WHERE NOT EXISTS (SELECT FROM events_event WHERE object_id = it.id AND type = due.type)
        GROUP BY 1, 2, 3 HAVING {unpurged("min(t.created_at)", "events")}
        """,
    )


def same_merchant(
    table: str, column: str, other: str, *, key: str = "id", only: str = "true"
) -> Check:
    """The row of `other` that `column` names, if there is one, is the same merchant's."""
    return Check(
        Promise.MERCHANTS_ARE_APART,
        "belongs to {}, but names {} of {}",
        f"""
        SELECT it.{key}, it.merchant_id, other.id, other.merchant_id
        FROM {table} it JOIN {other} other ON other.id = it.{column}
        WHERE other.merchant_id <> it.merchant_id AND {only}
        """,
    )
