import psycopg
import pytest
from django.db import DatabaseError, connection

from outbox.db import outages


def as_django_sees(error):
    with pytest.raises(DatabaseError) as raised, connection.wrap_database_errors:
        raise error
    return raised.value


def test_libpqs_own_report_of_a_broken_connection_is_an_outage():
    bare = psycopg.DatabaseError("server closed the connection unexpectedly")
    assert isinstance(as_django_sees(bare), outages.ERRORS)


def test_an_error_that_postgresql_reports_is_not():
    assert not isinstance(as_django_sees(psycopg.errors.UniqueViolation()), outages.ERRORS)
