"""The source uses no private name of Python or of a library: an upgrade may change any of them."""

import ast
import importlib
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]["packages"]
FILES = [
    path.relative_to(ROOT)
    for package in (*PACKAGES, "examples")
    for path in sorted((ROOT / package).rglob("*.py"))
    if "migrations" not in path.parts
]

# Documented, in spite of the underscore.
PUBLIC = {
    *("_meta", "_state", "_default_manager", "_base_manager"),  # Django's models
    *("_asdict", "_fields", "_make", "_replace"),  # Named tuples
    "_exit",  # os
}
# The database backend says why, where it uses it.
EXCEPTIONS = {"config/postgresql/base.py: _configure_connection"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in {"_", *PUBLIC}


def private_uses(source):
    """The private names that a module uses and does not define."""
    own, used, foreign = set(), set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                own.add(name)
            case ast.ClassDef(name) | ast.Name(name, ast.Store()):
                own.add(name)
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                own.add(name)
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                foreign.add(name)
            case ast.Attribute(_, name):
                used.add(name)
            case ast.Call(ast.Name("getattr" | "setattr"), [_, ast.Constant(str(name)), *_]):
                used.add(name)
            case ast.alias(name) | ast.ImportFrom(str(name)):
                foreign.update(name.split("."))
    return set(filter(is_private, foreign | (used - own)))


def private_overrides(module):
    """The private methods of other people's classes that a module's classes replace."""
    return {
        name
        for cls in vars(module).values()
        if isinstance(cls, type) and cls.__module__ == module.__name__
        for name, member in vars(cls).items()
        if is_private(name) and getattr(member, "__module__", None) == module.__name__
        for base in cls.__mro__
        if base.__module__.split(".")[0] not in PACKAGES and name in vars(base)
    }


def test_no_private_name_is_used():
    found = {f"{f}: {name}" for f in FILES for name in private_uses((ROOT / f).read_text())}
    assert sorted(found - EXCEPTIONS) == []


def test_no_private_method_is_overridden():
    found = set()
    for file in FILES:
        is_product = file.parts[0] not in ("benchmarks", "examples")
        if is_product and "def _" in (ROOT / file).read_text() and file.stem != "__main__":
            name = ".".join(file.with_suffix("").parts).removesuffix(".__init__")
            found |= {f"{file}: {n}" for n in private_overrides(importlib.import_module(name))}
    assert found == EXCEPTIONS


@pytest.mark.parametrize(
    "source",
    [
        "database._prepare_cursor(trip)",
        "class A(B):\n def f(self): self._get_response()",
        "class A(B):\n def _close(self): super()._close()",
        "from psycopg._queries import PostgresQuery",
        "from http.client import _read_headers",
        "getattr(request, '_request')",
    ],
)
def test_each_kind_is_noticed(source):
    assert private_uses(source)
