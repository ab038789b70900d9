"""Lists go by cursor, newest first, so a page costs the same however deep it is."""

from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import pagination
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from payments.base.errors import invalid

BAD_CURSOR = "This is not a cursor that we gave out."


class Pages(pagination.CursorPagination):
    page_size = 50
    page_size_query_param = "limit"
    ordering = ("-created_at", "-pk")

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        try:
            return super().paginate_queryset(queryset, request, view)
        except (NotFound, ValidationError, ValueError, OverflowError):
            raise invalid("cursor", BAD_CURSOR) from None

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        return []  # The view's filters declare them.
