"""The OpenAPI schema and its page. Their library is slow to load, so it waits for first use."""

from functools import cache

import orjson
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe


@require_safe
def document(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_schema(), content_type="application/json")


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    from drf_spectacular.views import SpectacularSwaggerView

    return SpectacularSwaggerView.as_view(url_name="openapi")(request)


@cache  # Anyone may ask for it, and it changes only with the code.
def _schema() -> bytes:
    from drf_spectacular.generators import SchemaGenerator

    schema = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    return orjson.dumps(schema, default=str, option=orjson.OPT_NON_STR_KEYS)
