"""The sandbox, with books that also say when, and in the shape that the auditor reads."""

from collections import defaultdict
from dataclasses import dataclass, field
from unittest.mock import patch

from payments.sandbox.books import Books
from payments.sandbox.processor import Processor

LATE_SECONDS = 2


@dataclass
class Line:
    key: str
    type: str
    amount: int
    status: str
    reference: str
    order: str  # Every token ends in its order's reference, after a slash.
    succeeded_at: float | None
    sequels: list = field(repr=False)

    def followed_by(self, *types):
        return [it for it in self.sequels if it.type in types and it.status == "succeeded"]


class TimedBooks(Books):
    def __init__(self):
        with patch("payments.sandbox.books.Processor", _TimedProcessor):
            super().__init__(late_seconds=LATE_SECONDS)

    def lines(self):
        lines, sequels = [], defaultdict(list)
        for it in self.operations():
            order, at = it.token.rpartition("/")[2], self._processor.succeeded_at.get(it)
            lines.append(
                Line(it.key, it.type, it.amount, it.status, it.reference, order, at, sequels[it])
            )
            sequels[it.original].append(lines[-1])
        return lines


class _TimedProcessor(Processor):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.succeeded_at = {}

    def succeed(self, operation):
        self.succeeded_at[operation] = self.clock()
        super().succeed(operation)
