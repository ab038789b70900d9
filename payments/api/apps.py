from django.apps import AppConfig


class ApiConfig(AppConfig):
    name = "payments.api"
    label = "payments_api"
