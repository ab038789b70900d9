"""Lists go by cursor, newest first, so a page costs the same however deep it is.

A cursor names one row, by its time and its key. DRF's own names a time and an offset among the rows
that share it, which repeats or skips rows when the list changes between two pages.
"""

from datetime import datetime
from typing import Any

from django.db.models import Q
from rest_framework import pagination
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from payments.base.errors import invalid
from payments.base.text import UNSTORABLE

BAD_CURSOR = "This cursor is not valid. Start again without one."


class Pages(pagination.CursorPagination):
    page_size = 50
    page_size_query_param = "limit"

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        size = self.get_page_size(request) or 0
        self.base_url = request.build_absolute_uri()
        try:
            self.cursor = cursor = self.decode_cursor(request)
            queryset = queryset.filter(_beyond(cursor)) if cursor else queryset
        except (NotFound, ValueError, OverflowError):
            raise invalid("cursor", BAD_CURSOR) from None
        backward = bool(cursor and cursor.reverse)
        ordering = ("created_at", "pk") if backward else ("-created_at", "-pk")
        found = list(queryset.order_by(*ordering)[: size + 1])
        more = len(found) > size
        self.rows = found[:size][::-1] if backward else found[:size]
        self.has_next, self.has_previous = (True, more) if backward else (more, bool(cursor))
        return self.rows

    def get_next_link(self) -> str | None:
        return self._link(self.rows[-1:], backward=False) if self.has_next else None

    def get_previous_link(self) -> str | None:
        return self._link(self.rows[:1], backward=True) if self.has_previous else None

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        return []  # The view's filters declare them.

    def _link(self, edge: list[Any], *, backward: bool) -> str:
        """A page is empty if its rows have left the filter. It then leads to the list's end."""
        position: Any = _OLDEST if backward else _NEWEST
        for row in edge:
            position = f"{row.created_at.isoformat()} {row.pk}"
        return self.encode_cursor(pagination.Cursor(0, backward, position))


_OLDEST, _NEWEST = "1970-01-01T00:00:00Z -", "9999-01-01T00:00:00Z -"


def _beyond(cursor: pagination.Cursor) -> Q:
    """The rows past the cursor's, in its direction."""
    time, key = str(cursor.position).split(" ")
    at = datetime.fromisoformat(time)
    if cursor.offset or at.tzinfo is None or UNSTORABLE.search(key):
        raise ValueError
    # The first condition of each is the one that an index can start from.
    if cursor.reverse:
        return Q(created_at__gte=at) & (Q(created_at__gt=at) | Q(pk__gt=key))
    return Q(created_at__lte=at) & (Q(created_at__lt=at) | Q(pk__lt=key))
