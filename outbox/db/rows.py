"""Reads and writes many model objects at the cost of one plain statement.

The ORM spends far longer building a query than PostgreSQL spends running it. Here the SQL for a
model is built once, and rows are written as one JSON document, whatever their number.

The result is the ORM's, or an error. The exceptions: no signal is sent, no manager is consulted,
and a key that the database makes is not read back.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import Any, Generic, TypeVar

import orjson
from django.contrib.postgres.fields import ArrayField
from django.db import DEFAULT_DB_ALIAS, connection, models, transaction
from django.db.models.base import ModelState
from django.db.models.expressions import DatabaseDefault

from outbox.db import ahead, scope
from outbox.db.statements import Statement as Statement
from outbox.db.statements import execute as execute

M = TypeVar("M", bound=models.Model)


# The planner's statistics lag behind a queue that fills quickly. It then sorts the whole queue to
# find the first few rows, unless this makes it use the index. It lasts until the transaction ends.
NO_SORTING = Statement("SET LOCAL enable_sort = off")
# For work that finds all its rows along indexes. A table scan can look cheaper while the table is
# small, and a burst fills it before the next plan. With no such choice, one plan suits any values.
BY_INDEX = (
    Statement("SET LOCAL enable_seqscan = off"),
    Statement("SET LOCAL jit = off"),  # Or a scan that cannot be avoided would be compiled first.
    Statement("SET LOCAL plan_cache_mode = force_generic_plan"),
)


def select(
    model: type[M], *, lock: bool = False, skip_locked: bool = False, **where: Any
) -> list[M]:
    """The objects whose columns equal the given values, in primary key order.

    A list or a tuple means any of its items, and None means NULL.
    """
    if lock and not connection.in_atomic_block:
        raise transaction.TransactionManagementError("A lock needs a transaction.")
    if [] in where.values() or () in where.values():
        return []
    locking = f" FOR NO KEY UPDATE{' SKIP LOCKED' if skip_locked else ''}" if lock else ""
    found = ahead.execute(selecting(model, locking, **where))
    return scope.visible(model, table(model).build(found))


def selecting(model: type[M], locking: str = "", /, **where: Any) -> Statement:
    """The statement that `select` sends, for `Unit.read_ahead`."""
    found = {column: table(model).test(column, value) for column, value in where.items()}
    tests = tuple((column, test.sql) for column, test in found.items())
    params = [param for test in found.values() for param in test.params]
    # With several columns, the best index depends on their values: one provider has most entries.
    name = table(model).label if len(tests) == 1 else ""
    return Statement(_select_sql(model, tests, locking), params, name)


def first(model: type[M], **where: Any) -> M | None:
    return next(iter(select(model, **where)), None)


def by_id(model: type[M], ids: Iterable[Any]) -> dict[Any, M]:
    where: dict[str, Any] = {table(model).pk: list(set(ids))}
    return {obj.pk: obj for obj in select(model, **where)}


def query(model: type[M], sql: str, params: Sequence[Any], *, name: str = "") -> list[M]:
    """The objects of a query that selects `table(model).columns`."""
    return scope.visible(model, table(model).build(execute(Statement(sql, params, name))))


@contextmanager
def snapshot() -> Iterator[None]:
    """All that is read inside is as it was at one moment."""
    with transaction.atomic(durable=True):
        execute(Statement("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"))
        yield


def new(model: type[M], **values: Any) -> M:
    """`model(**values)` without its signals and its cost, for rows that every payment makes."""
    return table(model).new(values)


class Table(Generic[M]):
    """What is needed to move one model's objects to and from its table."""

    def __init__(self, model: type[M]) -> None:
        if reason := _unsupported(model):
            raise TypeError(f"{model.__name__} {reason}, so it needs the ORM and not `rows`.")
        fields: Sequence[Any] = model._meta.concrete_fields
        self.model = model
        self.name = f'"{model._meta.db_table}"'
        self.label = model._meta.db_table
        self.pk: str = model._meta.pk.attname
        self.attributes = tuple(field.attname for field in fields)
        self.columns = _quoted(self.attributes)
        self._has_serial_key = model._meta.auto_field is not None
        self._inserted = tuple(f.attname for f in fields if f is not model._meta.auto_field)
        self._insert = (
            f"INSERT INTO {self.name} ({_quoted(self._inserted)}) SELECT {_quoted(self._inserted)}"
            f" FROM json_populate_recordset(NULL::{self.name}, %s)"
        )
        self._texts = {field.attname for field in fields if _holds_text(field)}
        self._decoders = [(f.attname, _decoder(f)) for f in fields if hasattr(f, "from_db_value")]
        self._encoders = {f.attname: encode for f in fields if (encode := _encoder(f))}
        self._mutable = [f.attname for f in fields if isinstance(f, models.JSONField | ArrayField)]
        self._with_pre_save = [field for field in fields if _has_pre_save(field)]
        self._db_defaults = {
            field.attname: field.db_default
            for field in fields
            if field.has_db_default() and not hasattr(field.db_default, "resolve_expression")
        }
        self._makers = [(field.attname, field.default) for field in fields if _is_made(field)]
        self._defaults = {
            field.attname: None if _is_made(field) else field.get_default() for field in fields
        }

    def test(self, column: str, value: Any) -> Statement:
        """What follows the column's name in a WHERE clause."""
        if value is None:
            return Statement("IS NULL")
        if not isinstance(value, list | tuple):
            return Statement("= %s", [value])
        if len(value) == 1:
            return Statement("= %s", list(value))
        if column in self._texts:
            # psycopg writes an array item by item. Nor can the planner see into this one, so it
            # stays on the index of a table that has not been analyzed yet.
            document = orjson.dumps(value).decode()
            return Statement("= ANY(ARRAY(SELECT json_array_elements_text(%s)))", [document])
        return Statement("= ANY(%s)", [list(value)])

    def new(self, values: dict[str, Any]) -> M:
        if not values.keys() <= self._defaults.keys():
            unknown = min(values.keys() - self._defaults.keys())
            raise TypeError(f"{self.model.__name__} has no column {unknown}.")
        obj = self.model.__new__(self.model)
        obj.__dict__ = {**self._defaults, **values, "_state": ModelState()}
        for name, make in self._makers:
            if name not in values:
                obj.__dict__[name] = make()
        self.fill_db_defaults(obj)
        return obj

    def fill_db_defaults(self, obj: M) -> None:
        """Gives a new object the constants that the database would, since nothing is read back."""
        for name, constant in self._db_defaults.items():
            if isinstance(obj.__dict__[name], DatabaseDefault):
                obj.__dict__[name] = deepcopy(constant)

    def build(self, rows: Iterable[Sequence[Any]]) -> list[M]:
        objects = []
        for row in rows:
            obj = self.model.__new__(self.model)
            values = obj.__dict__
            values.update(zip(self.attributes, row, strict=True))
            for name, decode in self._decoders:
                if values[name] is not None:
                    values[name] = decode(values[name])
            obj._state = ModelState()
            obj._state.adding, obj._state.db = False, DEFAULT_DB_ALIAS
            objects.append(obj)
        return objects

    def values(self, obj: M) -> dict[str, Any]:
        """A copy of the object's attributes, unaffected by later changes inside a JSON field."""
        values = obj.__dict__.copy()
        for name in self._mutable:
            if values[name] is not None:
                values[name] = orjson.dumps(values[name], default=repr)
        return values

    def insert(self, objects: Sequence[M]) -> Statement:
        """Adds the objects in order. A key that the database makes is not read back."""
        if self._has_serial_key and any(obj.pk is not None for obj in objects):
            raise ValueError(f"The database makes the key of a new {self.model.__name__}.")
        self._pre_save(objects, adding=True)
        return Statement(self._insert, [self._document(objects, self._inserted)], self.label)

    def update(self, objects: Sequence[M], attributes: Sequence[str]) -> Statement:
        if self.pk in attributes or any(obj.pk is None for obj in objects):
            raise ValueError(f"A {self.model.__name__} is updated only by the key it was read by.")
        attributes = sorted({*attributes, *self._pre_save(objects, adding=False)})
        assignments = ", ".join(f'"{name}" = new."{name}"' for name in attributes)
        keys = self.test(self.pk, [vars(obj)[self.pk] for obj in objects])
        # Naming the keys again keeps the planner on the index: it cannot see into the document.
        return Statement(
            f"UPDATE {self.name} old SET {assignments}"
            f" FROM json_populate_recordset(NULL::{self.name}, %s) new"
            f' WHERE old."{self.pk}" = new."{self.pk}" AND old."{self.pk}" {keys.sql}',
            [self._document(objects, (self.pk, *attributes)), *keys.params],
            self.label,
        )

    def _pre_save(self, objects: Sequence[M], *, adding: bool) -> list[str]:
        """Lets fields such as `auto_now` set themselves, and returns their names."""
        for field in self._with_pre_save:
            for obj in objects:
                obj.__dict__[field.attname] = field.pre_save(obj, adding)
        return [field.attname for field in self._with_pre_save]

    def _document(self, objects: Sequence[M], attributes: Sequence[str]) -> str:
        """It leaves out each NULL, as half of a wide row is: a missing column is read as that."""
        rows = [
            {name: value for name in attributes if (value := values[name]) is not None}
            for values in map(vars, objects)
        ]
        for name in self._encoders.keys() & attributes:
            for row in rows:
                if name in row:
                    row[name] = self._encoders[name](row[name])
        try:
            return orjson.dumps(rows, option=orjson.OPT_PASSTHROUGH_DATACLASS).decode()
        except TypeError as error:
            raise TypeError(f"A {self.model.__name__} needs plain values. {error}") from None


table: Callable[[type[M]], Table[M]] = cache(Table)


@cache
def _select_sql(model: type[models.Model], tests: tuple[tuple[str, str], ...], locking: str) -> str:
    found = table(model)
    where = " AND ".join(f'"{name}" {operator}' for name, operator in tests) or "TRUE"
    # Hidden from the planner, which could read a small table's whole primary key to save a sort.
    order = f'"{found.pk}"' if found.pk in dict(tests) else f'coalesce("{found.pk}", "{found.pk}")'
    return f"SELECT {found.columns} FROM {found.name} WHERE {where} ORDER BY {order}{locking}"


def _unsupported(model: type[models.Model]) -> str:
    """What the model does that `rows` would get wrong, if anything."""
    if model._meta.parents or isinstance(model._meta.pk, models.CompositePrimaryKey):
        return "has a parent table or a composite key"
    if model.save is not models.Model.save or model.__init__ is not models.Model.__init__:
        return "overrides save() or __init__()"
    fields: Sequence[Any] = model._meta.concrete_fields
    for field in fields:
        if field.column != field.attname or field.generated:
            return f"has db_column or a generated value in {field.name}"
        if isinstance(field, models.JSONField) and (field.encoder or field.decoder):
            return f"has its own JSON encoder or decoder in {field.name}"
    return ""


def _holds_text(field: Any) -> bool:
    stored = field.target_field if field.is_relation else field
    return isinstance(stored, models.CharField | models.TextField)


def _is_made(field: Any) -> bool:
    return bool(field.has_default()) and callable(field.default)


def _has_pre_save(field: Any) -> bool:
    if isinstance(field, models.DateField | models.TimeField):
        return field.auto_now or field.auto_now_add
    return type(field).pre_save is not models.Field.pre_save


def _decoder(field: Any) -> Callable[[Any], Any]:
    if isinstance(field, models.JSONField):
        return orjson.loads
    return lambda value: field.from_db_value(value, None, connection)


def _encoder(field: Any) -> Callable[[Any], Any] | None:
    """How a value goes into the JSON document, unless it goes as it is."""
    if isinstance(field, models.JSONField):
        return _json
    if isinstance(field, models.DecimalField | models.FloatField):
        return str  # A JSON number would round a decimal, and cannot be infinite.
    if not type(field).get_prep_value.__module__.startswith("django."):
        prepare: Callable[[Any], Any] = field.get_prep_value
        return prepare
    return None


def _json(value: Any) -> orjson.Fragment:
    """Refuses times and dataclasses, as Django does: they would be read back as something else."""
    refused = orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
    return orjson.Fragment(orjson.dumps(value, option=refused))


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
