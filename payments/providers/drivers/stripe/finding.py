"""Finds what an unanswered authorization made. No list can be filtered by our key."""

from collections.abc import Iterable

from outbox import clock
from payments.providers.contract import Operation
from payments.providers.drivers import rest
from payments.providers.drivers.stripe import objects
from payments.providers.drivers.stripe.api import V1_KEY_LIFETIME, Api

# A quick retry finds its own among the newest. Reading further would eat into the rate limit.
_PAGES = 3


def find(api: Api, operation: Operation) -> object:
    """Its id, or None if there is nothing that can hold money, or if sending again will tell."""
    home = objects.INTENTS if operation.token else objects.PAGES
    since = {"gte": int(rest.earliest(operation).timestamp())}
    try:
        return _pick(api.listed(home, pages=_PAGES, created=since), operation)
    except rest.TooMany:
        key_is_alive = clock.max_age(operation.created_at) < V1_KEY_LIFETIME / 2
        if key_is_alive or not operation.token:
            return None
        # A search can be an hour behind, so only what it does find is believed.
        query = f"metadata['{rest.KEY}']:'{rest.word(operation.key)}'"
        results = rest.records(api.get(f"{home}/search", query=query).get("data"))
        if found := _pick(results, operation):
            return found
        raise


def _pick(records: Iterable[rest.Document], operation: Operation) -> object:
    ours = (record for record in records if rest.key_of(record) == operation.key)
    return next((it.get("id") for it in ours if it.get("status") != objects.UNCONFIRMED), None)
