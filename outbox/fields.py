"""The column type of every id and key."""

from typing import Any, TypeVar

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

# What a field is set from and read as. The type checker fills them in for each column.
Set = TypeVar("Set", contravariant=True)
Get = TypeVar("Get", covariant=True)


class KeyField(models.CharField[Set, Get]):
    """Text that is compared byte by byte, which is faster than by a language's rules.

    One index then serves equality, order and prefixes alike, so the type is spelled in the way
    for which Django adds no second index.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("max_length", 128)
        super().__init__(*args, **kwargs)

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return f'character varying({self.max_length}) COLLATE "C"'
