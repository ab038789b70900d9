from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularSwaggerView

from config.web import errors
from intents.views import FeeRules, Intents
from payments.api import schema
from payments.api.views import routes
from payments.events.views import Events
from payments.ledger.views import Accounts, GiftCards, Limits
from webhooks.views import Endpoints

handler400 = errors.bad_request
handler404 = errors.not_found
handler500 = errors.server_error

urlpatterns = [
    path("", include("payments.sessions.urls")),
    *routes(intents=Intents, fee_rules=FeeRules, accounts=Accounts, limits=Limits),
    *routes(gift_cards=GiftCards, events=Events, webhook_endpoints=Endpoints),
    path("", include("payments.providers.urls")),
    path("", include("payments.checkout.urls")),
    path("v1/openapi.json", schema.document, name="openapi"),
    path("docs", SpectacularSwaggerView.as_view(url_name="openapi"), name="docs"),
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("", include("backoffice.urls")),
]
