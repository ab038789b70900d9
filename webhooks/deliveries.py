"""A delivery is one event on its way to one endpoint. Its only row is its outbox entry."""

from django.db import models
from django.db.models import Case, Q, QuerySet, Value, When

from outbox.db import rows
from outbox.db.units import Unit
from outbox.models import Entry, State
from payments.base.errors import Code, Refusal, invalid, not_found
from payments.events.models import Event
from webhooks import sending
from webhooks.models import Endpoint, Status

ACTION = "MERCHANT_WEBHOOK"
DELIVERED = "delivered"
MOST_REDELIVERED = 1000

_GIVEN_UP = [State.DEAD, State.DISCARDED]


class DeliveryStatus(models.TextChoices):
    PENDING = "PENDING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    SKIPPED = "SKIPPED"


_ANSWERED = Q(action=ACTION) & ~Q(state=State.LIVE) & ~Q(state__in=_GIVEN_UP)
# Exactly one holds. Each rare one is written so that a partial index serves it.
_STATUSES: dict[str, Q] = {
    DeliveryStatus.PENDING: Q(state=State.LIVE, due_at__isnull=False),
    DeliveryStatus.FAILED: Q(state__in=_GIVEN_UP),
    DeliveryStatus.SUCCEEDED: _ANSWERED & Q(outcome=DELIVERED),
    DeliveryStatus.SKIPPED: _ANSWERED & ~Q(outcome=DELIVERED),
}


def fan_out(unit: Unit, events: list[Event]) -> None:
    """Queues a unit's new events for the endpoints that want them, at the cost of one query."""
    merchants: dict[str, list[Endpoint]] = {event.merchant_id: [] for event in events}
    for endpoint in rows.select(Endpoint, merchant_id=list(merchants), status=Status.ACTIVE):
        merchants[endpoint.merchant_id].append(endpoint)
    for event in events:
        for endpoint in merchants[event.merchant_id]:
            if endpoint.wants(event.type):
                _enqueue(unit, endpoint, event)


def redeliver(unit: Unit, endpoint: Endpoint, *, event_id: str | None = None) -> Endpoint:
    """Sends one event now, or else the oldest failed deliveries. The caller locks the endpoint."""
    if endpoint.status != Status.ACTIVE:
        raise Refusal(Code.INVALID_STATE, "The endpoint is disabled. Set its status to ACTIVE.")
    if event_id is None:
        failed = log(endpoint).filter(state__in=_GIVEN_UP).order_by("created_at")
        keys = list(failed.values_list("key", flat=True)[:MOST_REDELIVERED])
        for entry in unit.lock(Entry, key=keys, state=_GIVEN_UP):
            _send_again(unit, entry)
        return endpoint
    event = rows.first(Event, id=event_id, merchant_id=endpoint.merchant_id)
    if event is None:
        raise not_found("event", field="event")
    if earlier := unit.lock(Entry, key=key(endpoint, event.id)):
        _send_again(unit, earlier[0])
    elif endpoint.wants(event.type):
        _enqueue(unit, endpoint, event)
    else:
        raise invalid("event", f"This endpoint's `events` do not include {event.type}.")
    return endpoint


def log(endpoint: Endpoint, status: str = "") -> QuerySet[Entry]:
    """An endpoint's deliveries, each with a `status`."""
    everything = Entry.objects.filter(destination=endpoint.id)
    if status:  # PostgreSQL would expect a CASE to match few rows, and read them all to sort them.
        return everything.filter(_STATUSES[status]).annotate(status=Value(status))
    cases = (When(holds, then=Value(name)) for name, holds in _STATUSES.items())
    return everything.annotate(status=Case(*cases))


def key(endpoint: Endpoint, event_id: str) -> str:
    return f"webhook:{event_id}:{endpoint.id}"


def _enqueue(unit: Unit, endpoint: Endpoint, event: Event) -> None:
    sending.enqueue(unit, ACTION, event, key=key(endpoint, event.id), destination=endpoint.id)


def _send_again(unit: Unit, entry: Entry) -> None:
    """Starts the retry schedule afresh. The earlier tries stay in the log."""
    if entry.state != State.LIVE:
        entry.void_claim()
    entry.reopen()
    if not entry.claimed_at:  # A try that is under way keeps its lease.
        entry.due_at = unit.now
    entry.replayed_at = unit.now
    unit.made_work_due = True
