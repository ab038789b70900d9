"""A second connection that shares the caller's snapshot, so that its work can use a second core.

The caller never depends on it. It may get no connection, or wait in a pooler for the caller's own.
So the caller takes back each task that has not begun, and does it itself.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from django.db import DatabaseError, connection

Task = Callable[[], bool]


class SecondConnection:
    """Runs tasks in order, in one transaction, which is rolled back."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._tasks: list[Future[bool]] = []
        self._is_usable = connection.settings_dict["OPTIONS"]["pool"]["max_size"] > 1

    def share_snapshot(self) -> None:
        """The caller's transaction must be REPEATABLE READ."""
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_export_snapshot()")
            (snapshot,) = cursor.fetchone()

        def begin() -> bool:
            with connection.cursor() as cursor:
                cursor.execute(
                    f"BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '{snapshot}'"
                )
            return True

        self.offer(begin)

    def offer(self, task: Task) -> Task:
        """Returns a function that waits for its answer, which is False if it failed.

        If the task has not begun by then, it is taken back with all later ones, and that is False.
        """
        self._tasks.append(self._thread.submit(self._run, task))
        return partial(self._answer, len(self._tasks) - 1)

    def close(self) -> None:
        """Call it after the caller's transaction, whose end a pooler may be waiting for."""
        self._take_back(0)
        self._thread.submit(_hang_up)
        self._thread.shutdown()

    def _answer(self, number: int) -> bool:
        task = self._tasks[number]
        if not task.running() and not task.done():
            self._take_back(number)
        return not task.cancelled() and task.result()

    def _take_back(self, first: int) -> None:
        for task in reversed(self._tasks[first:]):  # So that none runs without those before it.
            task.cancel()

    def _run(self, task: Task) -> bool:
        try:
            return self._is_usable and task()
        except DatabaseError:
            self._is_usable = False
            return False


def _hang_up() -> None:
    with suppress(DatabaseError):
        if connection.connection:
            connection.rollback()
    connection.close()
