"""The headers of every answer at a shopper's address, be it a page, a redirect or an error."""

from django.http import HttpRequest, HttpResponse

from config.web.middleware import Handler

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
            for name, value in HEADERS.items():
                response[name] = value
        return response

    return middleware
