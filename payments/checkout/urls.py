from django.urls import path, re_path

from payments.checkout import views

urlpatterns = [
    path("checkout/<session_id>/<token>", views.checkout, name="checkout"),
    path("checkout/<session_id>/<token>/", views.checkout),  # Mail programs and shops add one.
    re_path(r"^(?:checkout|return)(?:/|$)", views.broken_link),
]
