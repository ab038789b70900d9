import io
import os
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

_django = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if problem := _buffer_body(environ):
        from config.web import errors  # It needs Django to be set up.

        refusal = errors.incomplete(WSGIRequest(environ), *problem)
        start_response(f"{refusal.status_code} {refusal.reason_phrase}", list(refusal.items()))
        return [refusal.content]
    response = _django(environ, start_response)
    if not isinstance(response, HttpResponse):
        return response
    # Closing it now gives its database connection back before a slow client has read a byte.
    response.close()
    content = response.content
    # The response is in a reference cycle, and would keep a large page until the next collection.
    response.content, response.data = b"", None  # type: ignore[attr-defined]
    return [content]


def _buffer_body(environ: WSGIEnvironment) -> tuple[int, str] | None:
    """Reads the whole body into memory, or returns the status and the reason to refuse it with.

    A refund with an empty body refunds everything. But Django takes a chunked body for an empty
    one, and some WSGI servers pass on a body that was cut off as if it had ended.
    """
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    chunked = "HTTP_TRANSFER_ENCODING" in environ
    length = limit + 1 if chunked else int(environ.get("CONTENT_LENGTH") or 0)
    if not chunked and not 0 < length <= limit:
        return None  # Django refuses one that is too large.
    body = environ["wsgi.input"].read(length)
    if chunked and not body:
        return 411, "An empty body needs `Content-Length: 0`, or it may have been cut."
    if not chunked and len(body) < length:
        return 400, "The body is shorter than its Content-Length."
    environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    return None
