"""The headers of every answer at a shopper's address, be it a page, a redirect or an error."""

from functools import cache

import structlog
from django.conf import settings
from django.http import HttpRequest, HttpResponse

from config.web.middleware import Handler

log = structlog.get_logger(__name__)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",  # The address is the secret.
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex",
}


def guard_pages(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.path_info.startswith(("/checkout/", "/return/")):
            if "HTTP_X_FORWARDED_FOR" in request.META and not settings.TRUSTED_PROXIES:
                _warn_of_untrusted_proxy()
            for name, value in HEADERS.items():
                response[name] = value
        return response

    return middleware


@cache  # Once in a process.
def _warn_of_untrusted_proxy() -> None:
    log.warning("X-Forwarded-For is ignored: behind a proxy, name it in TRUSTED_PROXIES")
