"""Statements that travel with the next one, since a round trip costs more than they do."""

from collections.abc import Callable
from typing import Any


class Preamble:
    """An execute wrapper, so it goes ahead of the ORM's queries too. Nobody sees its results."""

    def __init__(self, *statements: str) -> None:
        self._waiting = list(statements)

    def add(self, statement: str) -> None:
        self._waiting.append(statement)

    def __call__(
        self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any
    ) -> Any:
        if not self._waiting:
            return execute(sql, params, many, context)
        ahead = "".join(f"{statement};" for statement in self._waiting)
        if many:
            execute(ahead, None, False, context)
            result = execute(sql, params, many, context)
        else:
            escaped = ahead if params is None else ahead.replace("%", "%%")
            result = execute(escaped + sql, params, many, context)
            for _ in self._waiting:
                context["cursor"].nextset()
        self._waiting.clear()
        return result
