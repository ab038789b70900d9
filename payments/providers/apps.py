from django.apps import AppConfig


class ProvidersConfig(AppConfig):
    name = "payments.providers"

    def ready(self) -> None:
        from outbox import handlers
        from payments.providers import feeds, notifications

        handlers.register(notifications.NotificationHandler(), notifications.ACTION, subject="prv")
        handlers.register(feeds.FeedHandler(), feeds.ACTION, subject="prv")
