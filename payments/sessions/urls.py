from django.urls import path

from payments.api.views import routes
from payments.sessions import landing, views

urlpatterns = [
    *routes(sessions=views.Sessions, refunds=views.Refunds, disputes=views.Disputes),
    path("return/<session_id>/<token>", landing.land, name="landing"),
    path("return/<session_id>/<token>/", landing.land),
]
