import os
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.handlers.wsgi import WSGIRequest
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse

from config.web import bodies

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

_django = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    try:
        bodies.read_ahead(environ)
    except bodies.Incomplete as error:
        from config.web import errors  # It needs Django to be set up.

        refusal = errors.incomplete(WSGIRequest(environ), error)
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
