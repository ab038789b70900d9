import pytest

from payments.sandbox.records import Operation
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


@pytest.fixture
def alter_answers(monkeypatch):
    """Has the sandbox misreport one type of operation, or all. Its books stay true."""
    honest = Operation.answer

    def alter(on=None, **changes):
        def answer(operation, url):
            altered = honest(operation, url) | (changes if on in (None, operation.type) else {})
            return {name: value for name, value in altered.items() if value is not None}

        monkeypatch.setattr(Operation, "answer", answer)

    return alter
