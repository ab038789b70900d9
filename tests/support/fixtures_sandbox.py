import pytest

from payments.sandbox.server import Sandbox


@pytest.fixture
def sandbox():
    """A provider with fresh books, which fails the test if it was asked to break a rule.

    Its timeouts cut the connection at once, and it notifies nobody until `notifier.enabled` is set.
    A test that provokes a violation on purpose asserts on `books.violations`, and clears it.
    """
    with Sandbox(notify=False, hang_seconds=0) as running:
        yield running
    assert running.books.violations == []
