"""The column type of every id and key."""

from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

_CharField = models.CharField[str, str] if TYPE_CHECKING else models.CharField


class KeyField(_CharField):
    """Text that is compared byte by byte, which is faster than by a language's rules.

    One index then serves equality, order and prefixes alike, so the type is spelled in the way
    for which Django adds no second index.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("max_length", 128)
        super().__init__(*args, **kwargs)

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return f'character varying({self.max_length}) COLLATE "C"'
