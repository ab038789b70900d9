from django.urls import include, path
from django.views.generic import RedirectView

from config.web import errors, schema

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error

urlpatterns = [
    path("", include("payments.sessions.urls")),
    path("", include("intents.urls")),
    path("", include("payments.ledger.urls")),
    path("", include("payments.providers.urls")),
    path("", include("payments.events.urls")),
    path("", include("webhooks.urls")),
    path("", include("payments.checkout.urls")),
    path("v1/openapi.json", schema.document, name="openapi"),
    path("docs", schema.page, name="docs"),
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("", include("backoffice.urls")),
]
