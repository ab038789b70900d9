from django.urls import path

from payments.checkout import views

urlpatterns = [path("checkout/<session_id>/<token>", views.checkout, name="checkout")]
