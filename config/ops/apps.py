from django.apps import AppConfig


class OpsConfig(AppConfig):
    name = "config.ops"

    def ready(self) -> None:
        from config.ops.keys import fit
        from config.ops.metrics import counters
        from outbox import units
        from outbox.models import Try

        units.subscribe(Try, counters.count_tries)
        fit.require_before_writes()
