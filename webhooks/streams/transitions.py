"""With REDIS_URL, each change of an intent's status is published once it has committed."""

import orjson
from django.conf import settings
from django.db import transaction

from outbox.db.units import Unit
from payments.api.serializers import show
from payments.events.models import Transition
from payments.events.serializers import TransitionSerializer

_INTENT_PREFIX = "int_"


def publish(unit: Unit, transitions: list[Transition]) -> None:
    if settings.REDIS_URL:
        of_intents = [row for row in transitions if row.object_id.startswith(_INTENT_PREFIX)]
        if of_intents:
            # Robust: the payment has committed, so nothing here may turn its answer into an error.
            transaction.on_commit(lambda: _hand_over(of_intents), robust=True)


def _hand_over(transitions: list[Transition]) -> None:
    from webhooks.streams import pubsub

    for row in transitions:
        message = orjson.dumps(show(TransitionSerializer, row))
        pubsub.publisher(settings.REDIS_URL).publish(f"intent.{row.object_id}", message)
