from django.apps import AppConfig


class SessionsConfig(AppConfig):
    name = "payments.sessions"
    label = "payment_sessions"
