import json
from unittest.mock import patch

from django.db import IntegrityError

from outbox.db.units import Unit
from payments.api import writes
from payments.api.models import IdempotencyKey
from payments.sessions.models import Session
from tests.support.driving import drain, meet_at, race
from tests.support.shop import card, gift

ORDER = {"amount": 10000, "currency": "EUR", "legs": [gift(), card()], "submit": True}


def create(shop, body=ORDER, key="order-42"):
    return shop.request("POST", "/v1/sessions", body, key=key)


def test_a_create_needs_a_key(shop):
    assert create(shop, key=None).json()["code"] == "idempotency_key_required"
    assert create(shop, key=" ").json()["code"] == "idempotency_key_required"
    assert create(shop, key="k" * 256).json()["code"] == "invalid_request"


def test_a_repeat_gets_the_first_status_and_the_present_state(shop, sandbox):
    first = create(shop)
    drain()
    again = create(shop, json.dumps(dict(reversed(ORDER.items())), indent=2))
    drain()

    assert (again.status_code, again["Idempotent-Replayed"]) == (201, "true")
    assert "Idempotent-Replayed" not in first
    assert (again.json()["id"], again.json()["status"]) == (first.json()["id"], "COMPLETED")
    assert sandbox.books.taken() == 10000
    assert "gift_3000" not in str(IdempotencyKey.objects.values().get())


def test_a_key_is_for_one_request(shop):
    session = create(shop).json()
    reused = (422, "idempotency_key_reused")
    assert shop.refused("POST", "/v1/sessions", {**ORDER, "amount": 1}, key="order-42") == reused
    assert shop.refused("POST", f"/v1/sessions/{session['id']}/cancel", key="order-42") == reused


def test_a_request_that_changed_nothing_leaves_its_key_free(shop):
    assert create(shop, {**ORDER, "legs": []}).status_code == 409
    assert create(shop).status_code == 201


def test_a_cancel_that_changed_nothing_leaves_its_key_free(shop):
    cancel = f"/v1/sessions/{shop.session()['id']}/cancel"
    shop.post(cancel)
    shop.post(cancel, key="order-42")
    assert create(shop).status_code == 201


def test_merchants_do_not_share_keys(shop, other_shop):
    body = {"amount": 1, "currency": "EUR"}
    assert create(shop, body).json()["id"] != create(other_shop, body).json()["id"]


def test_duplicates_sent_together_have_one_effect(shop):
    answers = race(*[lambda: create(shop)] * 10)

    assert {answer.json()["id"] for answer in answers} == {Session.objects.get().id}
    assert sum("Idempotent-Replayed" in answer for answer in answers) == 9


def test_without_the_lock_duplicates_collide_and_the_database_keeps_one(shop, monkeypatch):
    run = writes.run

    def collides():
        try:
            return create(shop).status_code != 201
        except IntegrityError:
            return True

    monkeypatch.setattr(writes, "run", lambda write, shared: run(write))  # As in four processes.
    meet_at(monkeypatch, Unit, "write", 4, before=True)
    with patch.object(Unit, "lock_name"):
        assert sum(race(*[collides] * 4)) >= 3  # The test client can raise in the winner too.
    assert Session.objects.count() == 1
