from django.apps import AppConfig


class ProvidersConfig(AppConfig):
    name = "payments.providers"
