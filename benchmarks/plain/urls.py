from django.http import HttpResponse
from django.urls import path

from benchmarks.plain.sessions import Sessions
from benchmarks.plain.transfers import Transfers

urlpatterns = [
    path("v1/sessions", Sessions.as_view()),
    path("v1/intents", Transfers.as_view()),
    path("healthz", lambda request: HttpResponse()),
]
