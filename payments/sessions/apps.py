from django.apps import AppConfig


class SessionsConfig(AppConfig):
    name = "payments.sessions"
    label = "payment_sessions"

    def ready(self) -> None:
        from outbox import handlers
        from payments.sessions.handlers import ACTIONS, SessionHandler

        handlers.register(SessionHandler(), *ACTIONS, subject="ses")
