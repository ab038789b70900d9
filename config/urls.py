from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("payments.sessions.urls")),
    path("", include("intents.urls")),
    path("", include("payments.ledger.urls")),
    path("", include("payments.providers.urls")),
    path("", include("payments.events.urls")),
    path("", include("webhooks.urls")),
    path("", include("payments.checkout.urls")),
    path("admin/", admin.site.urls),
]
