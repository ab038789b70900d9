"""/healthz, /readyz and /metrics. They come before all else, since their callers send any Host."""

from django.http import HttpRequest, HttpResponse, JsonResponse

from config.web.middleware import Handler
from ops import database
from ops.keys import verify_encryption_keys
from ops.metrics import page
from outbox.db import outages
from payments.base.encryption import WrongKey


def answer_probes(get_response: Handler) -> Handler:
    migrated = False

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info == "/healthz":
            return _answer("ok")
        if request.path_info == "/readyz":
            return readiness()
        if request.path_info == "/metrics":
            return page.serve(request)
        return get_response(request)

    def readiness() -> HttpResponse:
        nonlocal migrated
        try:
            # Reading the migrations is slow, so it stops once they are all applied.
            migrated = migrated or database.is_migrated()
            if migrated:
                database.require_writable()
                verify_encryption_keys()
        except WrongKey:
            return _answer("wrong_encryption_key")
        except outages.ERRORS as error:
            return _answer(f"database_{outages.write_refusal(error) or 'unreachable'}")
        return _answer("ok" if migrated else "database_not_migrated")

    return middleware


def _answer(status: str) -> HttpResponse:
    return JsonResponse(
        {"status": status},
        status=200 if status == "ok" else 503,
        headers={"Cache-Control": "no-store"},
    )
