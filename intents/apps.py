from django.apps import AppConfig


class IntentsConfig(AppConfig):
    name = "intents"

    def ready(self) -> None:
        from intents.handlers import Payouts
        from outbox import handlers
        from payments.providers.work import Action

        handlers.register(Payouts(), Action.PAYOUT, subject="int")
