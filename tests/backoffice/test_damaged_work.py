"""Work that the worker cannot even prepare must still open for support."""

import pytest

from backoffice import show
from outbox.models import Entry, State
from tests.support.driving import drain
from tests.support.shop import card


@pytest.mark.parametrize("damage", [{"currency": 5}, {"leg": "leg_gone"}])
def test_a_damaged_payload_is_shown_and_can_be_replayed(shop, admin, settings, damage):
    settings.OUTBOX_RETRY_SCHEDULE = []
    session = shop.pay(card())
    entry = Entry.objects.get()
    Entry.objects.update(payload=entry.payload | damage)
    drain()
    Entry.objects.update(
        state=State.DEAD, cause="exhausted", due_at=None, ended_at=entry.created_at
    )

    for page in ("/admin/backoffice/deadletter/", show.page_url(Entry, entry.key)):
        assert "authorization" in admin.read(page)
    assert "authorization" in admin.find(session["id"])
    assert "Replayed the card authorization" in admin.do("replay", entry.key)
