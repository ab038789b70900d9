"""Reads and writes many model objects at the cost of one plain statement.

The ORM spends far longer building a query than PostgreSQL spends running it. Here the SQL for a
model is built once, and rows are written as one JSON document, whatever their number.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import orjson
from django.db import DEFAULT_DB_ALIAS, connection, models, transaction
from django.db.models.base import ModelState

from outbox.db import trips

M = TypeVar("M", bound=models.Model)


class Statement(NamedTuple):
    sql: str
    params: Sequence[Any] = ()


# Statistics say that a queue is empty until well after it has filled. PostgreSQL would then find
# its first few rows by sorting all of them, every time. This lasts until the transaction ends.
NO_SORTING = Statement("SET LOCAL enable_sort = off")


def select(model: type[M], *, lock: bool = False, **where: Any) -> list[M]:
    """The objects whose columns equal the given values, by primary key. A list means any of."""
    if [] in where.values():
        return []
    shape = tuple((column, isinstance(value, list)) for column, value in where.items())
    return query(model, _select_sql(model, shape, lock), list(where.values()))


def first(model: type[M], **where: Any) -> M | None:
    return next(iter(select(model, **where)), None)


def by_id(model: type[M], ids: Iterable[Any]) -> dict[Any, M]:
    where = {table(model).pk: list(set(ids))}
    return {obj.pk: obj for obj in select(model, lock=False, **where)}


def query(model: type[M], sql: str, params: Sequence[Any]) -> list[M]:
    """The objects of a query that selects `table(model).columns`."""
    return table(model).build(execute(Statement(sql, params)))


@contextmanager
def snapshot() -> Iterator[None]:
    """All that is read inside is as it was at one moment."""
    with transaction.atomic(durable=True):
        execute(Statement("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"))
        yield


def new(model: type[M], **values: Any) -> M:
    """`model(**values)` without its signals and its cost, for rows that every payment makes."""
    return table(model).new(values)


def execute(*statements: Statement) -> list[tuple[Any, ...]]:
    """Runs the statements in one round trip, and returns the rows of the last."""
    return trips.make(
        ";".join(statement.sql for statement in statements),
        [param for statement in statements for param in statement.params],
    )


class Table(Generic[M]):
    """What is needed to move one model's objects to and from its table."""

    def __init__(self, model: type[M]) -> None:
        fields = model._meta.concrete_fields
        self.model = model
        self.name = f'"{model._meta.db_table}"'
        self.pk: str = model._meta.pk.attname
        self.attributes = tuple(field.attname for field in fields)
        self.columns = _quoted(self.attributes)
        self._given = tuple(field.attname for field in fields if not field.db_returning)
        self._insert = (
            f"INSERT INTO {self.name} ({_quoted(self._given)}) SELECT {_quoted(self._given)}"
            f" FROM json_populate_recordset(NULL::{self.name}, %s)"
        )
        self._converters: list[tuple[str, Callable[[Any], Any]]] = [
            (field.attname, _converter(field))
            for field in fields
            if hasattr(field, "from_db_value")
        ]
        self._makers = [(field.attname, field.default) for field in fields if _is_made(field)]
        self._defaults = {
            field.attname: None if _is_made(field) else field.get_default() for field in fields
        }

    def new(self, values: dict[str, Any]) -> M:
        if unknown := values.keys() - self._defaults.keys():
            raise TypeError(f"{self.model.__name__} has no column {min(unknown)}.")
        obj = self.model.__new__(self.model)
        made = {name: make() for name, make in self._makers if name not in values}
        obj.__dict__.update(self._defaults, **made, **values, _state=ModelState())
        return obj

    def build(self, rows: Iterable[Sequence[Any]]) -> list[M]:
        objects = []
        for row in rows:
            obj = self.model.__new__(self.model)
            values = obj.__dict__
            values.update(zip(self.attributes, row, strict=True))
            for name, convert in self._converters:
                if values[name] is not None:
                    values[name] = convert(values[name])
            obj._state = ModelState()
            obj._state.adding, obj._state.db = False, DEFAULT_DB_ALIAS
            objects.append(obj)
        return objects

    def insert(self, objects: Sequence[M]) -> Statement:
        """Adds the objects in order. A key that the database makes is not read back."""
        return Statement(self._insert, [_document(objects, self._given)])

    def update(self, objects: Sequence[M], attributes: Sequence[str]) -> Statement:
        assignments = ", ".join(f'"{name}" = new."{name}"' for name in attributes)
        # Naming the keys again keeps the planner on the index: it cannot see into the document.
        return Statement(
            f"UPDATE {self.name} old SET {assignments}"
            f" FROM json_populate_recordset(NULL::{self.name}, %s) new"
            f' WHERE old."{self.pk}" = new."{self.pk}" AND old."{self.pk}" = ANY(%s)',
            [_document(objects, (self.pk, *attributes)), [obj.pk for obj in objects]],
        )


_tables: dict[type[models.Model], Table[Any]] = {}


def table(model: type[M]) -> Table[M]:
    if model not in _tables:
        _tables[model] = Table(model)
    return _tables[model]


@cache
def _select_sql(model: type[models.Model], shape: tuple[tuple[str, bool], ...], lock: bool) -> str:
    found = table(model)
    tests = " AND ".join(f'"{name}" = {"ANY(%s)" if many else "%s"}' for name, many in shape)
    locking = " FOR NO KEY UPDATE" if lock else ""
    return f'SELECT {found.columns} FROM {found.name} WHERE {tests} ORDER BY "{found.pk}"{locking}'


def _is_made(field: Any) -> bool:
    return bool(field.has_default()) and callable(field.default)


def _converter(field: Any) -> Callable[[Any], Any]:
    if isinstance(field, models.JSONField):
        return orjson.loads
    return lambda value: field.from_db_value(value, None, connection)


def _document(objects: Sequence[models.Model], attributes: Sequence[str]) -> str:
    rows = [{name: obj.__dict__[name] for name in attributes} for obj in objects]
    # A custom field's value, such as an encrypted secret, says how it is stored.
    options = orjson.OPT_PASSTHROUGH_DATACLASS
    return orjson.dumps(rows, default=lambda value: value.stored, option=options).decode()


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
