from unittest.mock import patch

import pytest
from django.test import Client

from outbox import loop
from outbox.models import Entry
from outbox.worker.runner import Worker
from payments.api import fairness, waiting
from tests.support.driving import drain, race
from tests.support.shop import card, gift


@pytest.mark.parametrize(
    ("token", "status"),
    [("card_ok", "COMPLETED"), ("card_decline", "FAILED"), ("card_3ds", "PROCESSING")],
)
def test_one_request_returns_a_payment_that_has_come_to_rest(shop, token, status):
    body = {"amount": 10000, "currency": "EUR", "submit": True, "legs": [gift(), card(token)]}
    stop = loop.Stop()

    def pay():
        try:
            return shop.post("/v1/sessions", body, headers={"Prefer": "respond-async, Wait = 20"})
        finally:
            stop.request()

    with patch("outbox.db.wakeups.listen"):
        session, _ = race(pay, lambda: Worker().run(stop))

    assert (session["status"], session["amount_to_return"]) == (status, 0)
    assert (session["next_action"] is not None) == (token == "card_3ds")


def test_when_patience_ends_the_answer_is_the_present_state(shop):
    path = f"/v1/sessions/{shop.pay(card())['id']}"
    assert shop.ok("GET", path, headers={"Prefer": "wait=0.05"})["status"] == "PROCESSING"


def test_with_no_thread_to_spare_it_does_not_wait(shop):
    path = f"/v1/sessions/{shop.pay(card())['id']}"
    full = patch.object(waiting, "_WAITERS", fairness.Quota(0))
    with full, patch.object(waiting._watcher, "wait_for_change", side_effect=AssertionError):
        assert shop.ok("GET", path, headers={"Prefer": "wait=30"})["status"] == "PROCESSING"


def test_a_shopper_who_has_just_come_back_is_not_sent_to_the_bank_again(shop, sandbox):
    session = shop.pay(card("card_3ds"))
    drain()
    key = f"authorize:{session['legs'][0]['id']}"
    sandbox.books.pass_challenge(key)
    Client().get(Entry.objects.get(key=key).payload["return_url"])

    with patch.object(waiting._watcher, "wait_for_change", lambda *args, **kwargs: drain()):
        session = shop.ok("GET", f"/v1/sessions/{session['id']}", headers={"Prefer": "wait=20"})

    assert (session["status"], session["next_action"]) == ("COMPLETED", None)
