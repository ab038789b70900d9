import io
import json
from wsgiref.util import setup_testing_defaults

import pytest
from django.conf import settings


@pytest.mark.urls("tests.config.test_requests")
@pytest.mark.parametrize(
    ("size", "answer"),
    [(20, {"size": 20}), (settings.DATA_UPLOAD_MAX_MEMORY_SIZE * 4, {"code": "too_large"})],
)
def test_a_chunked_body_is_not_taken_for_an_empty_one(size, answer, transactional_db):
    from config.wsgi import application

    environ = {
        "REQUEST_METHOD": "POST",
        "PATH_INFO": "/v1/describe",
        "HTTP_TRANSFER_ENCODING": "chunked",
        "wsgi.input": io.BytesIO(b"x" * size),
    }
    setup_testing_defaults(environ)
    [body] = application(environ, lambda status, headers: None)
    assert json.loads(body).items() >= answer.items()
