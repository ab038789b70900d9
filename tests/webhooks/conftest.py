from types import SimpleNamespace

import pytest
from rest_framework import serializers

from outbox.db import units
from payments.base import ids
from payments.events import catalog, history

ROUTE = "/v1/webhook-endpoints"


class Note(serializers.Serializer):
    text = serializers.CharField()


@pytest.fixture
def announce(bare_shop, monkeypatch):
    """Records events of the types `note.written` and `note.erased`, with no payment behind them."""
    for name in ("note.written", "note.erased"):
        monkeypatch.setitem(catalog.TYPES, name, catalog.EventType(name, Note))

    def announce(*types, shop=bare_shop, text="café ☕"):
        with units.begin("test") as unit:
            for name in types or ["note.written"]:
                note = SimpleNamespace(
                    pk=ids.new("note"), merchant_id=shop.id, version=0, text=text
                )
                history.announce(unit, catalog.TYPES[name], note)

    return announce


@pytest.fixture
def endpoint(bare_shop, receiver):
    """The receiver, added as an endpoint for every event."""
    created = bare_shop.post(ROUTE, {"url": receiver.url})
    path = f"{ROUTE}/{created['id']}"
    return SimpleNamespace(
        **created,
        path=path,
        deliveries=lambda query="": bare_shop.get(f"{path}/deliveries?{query}")["results"],
    )
