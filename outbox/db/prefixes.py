"""Sends short statements, such as `SET LOCAL`, in the same round trip as the next query."""

from collections.abc import Callable
from typing import Any

Execute = Callable[..., Any]


def execute_after(
    statements: list[str], execute: Execute, sql: str, params: Any, many: bool, context: Any
) -> Any:
    """For an execute wrapper: runs `statements` and then the query, whose result is read."""
    if not statements:
        return execute(sql, params, many, context)
    prefix = "".join(f"{statement};" for statement in statements)
    if many:
        execute(prefix, None, False, context)
        return execute(sql, params, many, context)
    escaped = prefix if params is None else prefix.replace("%", "%%")
    result = execute(escaped + sql, params, many, context)
    skip_result = context["cursor"].nextset
    for _ in statements:
        skip_result()
    return result
