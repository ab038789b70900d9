"""With EVENT_BROKER_URL, every event goes to RabbitMQ, at least once, through the outbox."""

from django.conf import settings

from outbox.db.units import Unit
from outbox.handlers import Result, Verdict
from outbox.models import Entry
from payments.events.models import Event
from webhooks import sending

ACTION = "PUBLISH_EVENT"
DESTINATION = "event_broker"


def enqueue(unit: Unit, events: list[Event]) -> None:
    if settings.EVENT_BROKER_URL:
        for event in events:
            sending.enqueue(unit, ACTION, event, key=f"publish:{event.id}", destination=DESTINATION)


class BrokerHandler(sending.EventHandler):
    def sender(self, entries: list[Entry]) -> sending.Send:
        return _publish


def _publish(entry: Entry, event: Event) -> Result:
    if not settings.EVENT_BROKER_URL:
        return Result(Verdict.RETRY, "not_sent", "The worker has no EVENT_BROKER_URL.", sent=False)
    from webhooks.streams import rabbitmq

    return rabbitmq.publisher(settings.EVENT_BROKER_URL).publish(event)
