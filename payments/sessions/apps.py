from django.apps import AppConfig


class SessionsConfig(AppConfig):
    name = "payments.sessions"
    label = "payment_sessions"

    def ready(self) -> None:
        from outbox import handlers
        from payments.providers import movements
        from payments.sessions import adoption, reads
        from payments.sessions.handlers import ACTIONS, SessionHandler

        handlers.register(SessionHandler(), *ACTIONS, subject="ses")
        handlers.register(adoption.ReadHandler(), movements.ACTION, subject="ses")
        movements.listeners.append(reads.on_changes)
