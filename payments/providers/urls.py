from django.urls import path

from payments.providers import views

urlpatterns = [
    path("v1/gift-cards/balance", views.Balances.as_view({"post": "check"})),
    path("notify/<provider_id>", views.notify, name="notify"),
]
