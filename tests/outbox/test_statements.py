import math

import pytest
from django.db import DatabaseError, transaction

from outbox.db import ahead, rows, statements, units
from outbox.db.statements import Statement, execute
from outbox.models import Pause
from tests.support.database import RoundTrips
from tests.support.driving import race

pytestmark = pytest.mark.usefixtures("transactional_db")


@pytest.fixture(autouse=True)
def lasting_plans(transactional_db, monkeypatch):
    monkeypatch.setattr(statements, "PLAN_SECONDS", math.inf)
    monkeypatch.setattr(ahead, "MAX_AGE_SECONDS", math.inf)
    with pytest.raises(DatabaseError):  # After an error, a connection starts afresh.
        execute(Statement("SELECT 1 / 0", name="error"))


def runs():
    listed = "SELECT generic_plans + custom_plans FROM pg_prepared_statements"
    return [count for (count,) in execute(Statement(listed))]


@pytest.mark.parametrize("text", ["100%", "%s", "$1", "'); DEALLOCATE ALL; --", "\\"])
def test_a_prepared_statement_is_used_again_and_its_values_stay_values(text):
    echo = Statement("SELECT %s::text, 7 %% 4", [text], "echo")
    assert statements.execute_each([echo, Statement("SELECT 1"), echo]) == [
        [(text, 3)],
        [(1,)],
        [(text, 3)],
    ]
    assert execute(echo) == [(text, 3)]
    assert runs() == [3]


def test_a_statement_still_runs_after_its_preparing_failed_or_was_rolled_back():
    one, broken = Statement("SELECT 1", name="one"), Statement("SELECT nothing", name="broken")
    for trip in ([broken, one], [one, broken]):
        with pytest.raises(DatabaseError), transaction.atomic():
            execute(*trip)
        assert execute(one) == [(1,)]


def test_a_statement_that_a_migration_outdated_fails_only_once():
    read = Statement("SELECT * FROM changing", name="changing")
    execute(Statement("CREATE TEMPORARY TABLE changing AS SELECT 1 AS id"))
    assert execute(read) == [(1,)]
    execute(Statement("ALTER TABLE changing ALTER id TYPE text"))
    with pytest.raises(DatabaseError):
        execute(read)
    assert execute(read) == [("1",)]
    execute(Statement("DROP TABLE changing"))


def test_no_plan_is_kept_for_long(monkeypatch):
    monkeypatch.setattr(statements, "PLAN_SECONDS", -1)
    for _ in range(3):
        execute(Statement("SELECT 1", name="one"))
    assert runs() == [1]


def test_a_select_by_several_columns_is_planned_for_its_values():
    rows.select(Pause, destination="it", actor="test")
    rows.select(Pause, destination="it")
    assert runs() == [1]


def pause(unit):
    unit.create(Pause, destination="it", actor="test", reason="", created_at=unit.now)


def read_ahead(unit):
    unit.read_ahead([rows.selecting(Pause, destination="it")])
    assert rows.select(Pause, destination="another") == []


def pause_elsewhere():
    with units.begin("test") as unit:
        pause(unit)


def test_what_was_read_ahead_costs_no_round_trip_and_answers_once():
    with units.begin("test") as unit:
        read_ahead(unit)
        race(pause_elsewhere)
        with RoundTrips() as queries:
            assert rows.select(Pause, destination="it") == []
        assert len(queries) == 0
        assert rows.first(Pause, destination="it")


def test_a_read_that_two_want_is_sent_once_and_answers_both():
    with units.begin("test") as unit, RoundTrips() as queries:
        unit.read_ahead([rows.selecting(Pause, destination="it")])
        read_ahead(unit)
        assert rows.select(Pause, destination="it") == rows.select(Pause, destination="it") == []
        assert "".join(query["sql"] for query in queries).count("'it'") == 1


def test_what_was_read_ahead_never_answers_a_lock():
    with units.begin("test") as unit:
        read_ahead(unit)
        race(pause_elsewhere)
        assert unit.lock(Pause, destination="it")


def test_what_was_read_ahead_is_dropped_by_a_wait(monkeypatch):
    with units.begin("test") as unit:
        read_ahead(unit)
        race(pause_elsewhere)
        monkeypatch.setattr(ahead, "MAX_AGE_SECONDS", 0)
        assert rows.first(Pause, destination="it")


def test_what_was_read_ahead_is_dropped_by_a_write():
    with units.begin("test") as unit:
        read_ahead(unit)
        pause(unit)
        unit.write()
        assert rows.first(Pause, destination="it")


def test_what_was_read_ahead_does_not_outlast_a_unit_that_failed():
    with pytest.raises(ZeroDivisionError), units.begin("test") as unit:  # noqa: PT012
        read_ahead(unit)
        raise ZeroDivisionError
    race(pause_elsewhere)
    assert rows.first(Pause, destination="it")
