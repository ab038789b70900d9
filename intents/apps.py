from django.apps import AppConfig


class IntentsConfig(AppConfig):
    name = "intents"

    def ready(self) -> None:
        from intents import fees
        from intents.handlers import Payouts
        from intents.models import Intent
        from outbox import handlers
        from payments.ledger import accounts, statements
        from payments.providers.work import Action

        handlers.register(Payouts(), Action.PAYOUT, subject="int")
        accounts.before_closing += [fees.require_no_rule, fees.require_no_invoice]
        statements.references["int"] = Intent.objects.values_list("id", "reference")
