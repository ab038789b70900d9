"""The plumbing under a unit behaves as Django's own cursor would."""

from datetime import UTC, datetime, timedelta

import pytest
from django.db import IntegrityError, OperationalError, connection

from outbox.db import rows, units
from outbox.db.rows import Statement
from outbox.models import Pause

pytestmark = pytest.mark.usefixtures("transactional_db")


def test_values_come_back_as_they_went():
    values = ["it's 100% \\ é %s", None, 2**62, ['a"b', "c,d"], datetime(2027, 7, 1, tzinfo=UTC)]
    (row,) = rows.execute(Statement("SELECT %s, %s, %s, %s::text[], %s", values))
    assert list(row) == values
    assert row[-1].utcoffset() == timedelta(0)


def test_the_timeouts_go_ahead_of_an_orm_query_too():
    with units.begin("test"):
        assert not Pause.objects.filter(reason__contains="%").exists()
        assert rows.execute(Statement("SHOW lock_timeout")) == [("5s",)]
    assert rows.execute(Statement("SHOW lock_timeout")) == [("0",)]


def test_a_unit_that_fails_leaves_nothing_of_its_first_statement():
    insert = Statement("INSERT INTO outbox_pause VALUES ('a', '', '', now())")
    with pytest.raises(IntegrityError), units.begin("test"):  # noqa: PT012
        rows.execute(insert)
        rows.execute(insert)
    assert not Pause.objects.exists()


def test_a_lost_connection_is_an_operational_error():
    with pytest.raises(OperationalError):
        rows.execute(Statement("SELECT pg_terminate_backend(pg_backend_pid())"))
    with pytest.raises(OperationalError):
        rows.execute(Statement("SELECT 1"))
    connection.close()
    assert rows.execute(Statement("SELECT 1")) == [(1,)]


def test_a_statement_without_rows_gives_none():
    assert rows.execute(Statement("SELECT 1"), Statement("SET LOCAL work_mem = '1MB'")) == []
