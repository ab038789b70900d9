"""The parts that pages are made of."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from backoffice import roles
from backoffice.roles import Right

T = TypeVar("T")
Columns = Mapping[str, Callable[[T], object]]


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[object]]
    more_url: str = ""


def table(title: str, columns: Columns[T], objects: Iterable[T], *, more_url: str = "") -> Table:
    rows = [[cell(obj) for cell in columns.values()] for obj in objects]
    return Table(title, list(columns), rows, more_url)


def page(
    request: HttpRequest, template: str, title: str, *, status: int = 200, **context: Any
) -> HttpResponse:
    shared = admin.site.each_context(request)
    context = {**shared, "title": title, **context}
    return render(request, f"backoffice/{template}.html", context, status=status)


def notice(request: HttpRequest, title: str, text: str, **options: Any) -> HttpResponse:
    return page(request, "notice", title, text=text, **options)


def require(request: HttpRequest, right: Right) -> None:
    if not roles.allows(request, right):
        raise PermissionDenied(f"This needs the role {roles.holders(right)}.")
