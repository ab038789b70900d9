"""Reads a request's whole body before Django sees it, since an empty refund means "all of it".

Django takes a chunked body for an empty one, and some WSGI servers hand over a body that was cut
off as if it had ended.
"""

import io
from wsgiref.types import WSGIEnvironment

from django.conf import settings


class Incomplete(Exception):
    def __init__(self, status: int, detail: str) -> None:
        self.status, self.detail = status, detail


def read_ahead(environ: WSGIEnvironment) -> None:
    """Leaves the body in memory. One that is too large is left for Django to refuse."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    chunked = "HTTP_TRANSFER_ENCODING" in environ
    length = limit + 1 if chunked else int(environ.get("CONTENT_LENGTH") or 0)
    if not chunked and not 0 < length <= limit:
        return
    body = environ["wsgi.input"].read(length)
    if chunked and not body:
        raise Incomplete(411, "An empty body needs `Content-Length: 0`, or it may have been cut.")
    if not chunked and len(body) < length:
        raise Incomplete(400, "The body is shorter than its Content-Length.")
    environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
