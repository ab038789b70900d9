"""The second connection sees its caller's snapshot, and is never waited for in vain."""

from contextlib import closing, contextmanager
from threading import Event

import pytest
from django.db import connection, transaction

from ops.second_connection import SecondConnection
from payments.merchants.models import Merchant
from tests.support.driving import race


@contextmanager
def sharing():
    with closing(SecondConnection()) as second, transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        yield second


def all_have_run(second):
    done = Event()
    second.offer(done.set)
    assert done.wait(30)


def test_it_does_not_see_what_was_committed_after_its_caller_began(shop):
    with sharing() as second:
        race(lambda: Merchant.objects.update(name="Renamed"))
        second.share_snapshot()
        sees_the_old_name = second.offer(Merchant.objects.exclude(name="Renamed").exists)
        all_have_run(second)
        assert sees_the_old_name()
    assert not Merchant.objects.exclude(name="Renamed").exists()


def test_a_task_that_has_not_begun_is_taken_back_with_those_after_it(transactional_db):
    begun, go_on, ran = Event(), Event(), []
    with sharing() as second:
        first = second.offer(lambda: begun.set() or go_on.wait(30))
        waiting, later = (second.offer(lambda: ran.append(1) or True) for _ in range(2))
        assert begun.wait(30)
        assert not waiting()
        go_on.set()
        assert first()
        all_have_run(second)
        assert not later()
    assert ran == []


@pytest.mark.parametrize("sql", ["SELECT 1 / 0", "SELECT pg_terminate_backend(pg_backend_pid())"])
def test_once_a_task_has_failed_no_other_is_believed(transactional_db, sql):
    begun = Event()

    def fail():
        with connection.cursor() as cursor:
            begun.set()
            return bool(cursor.execute(sql))

    with sharing() as second:
        second.share_snapshot()
        failed, next_one = second.offer(fail), second.offer(lambda: True)
        assert begun.wait(30)
        assert (failed(), next_one()) == (False, False)
