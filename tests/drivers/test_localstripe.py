"""The Stripe driver against an imitation that we did not write.

It ignores idempotency keys and has no Checkout, redirects or v2, so this checks only the encoding,
the plain flow of states and the signatures.
"""

import json
from functools import partial
from urllib.parse import urlencode

import pytest

from outbox import http
from payments.base.failures import Failure
from payments.providers.contract import Change, Status
from tests.support.fakes import localstripe
from tests.support.fakes.rigs import Rig

SETTINGS = {"secret": "sk_test_12345", "webhook_secret": "whsec_12345"}


@pytest.fixture(scope="module")
def url():
    with localstripe.running() as url:
        yield url


@pytest.fixture
def call(url):
    def call(method, path, form=None):
        headers = {
            "Authorization": f"Bearer {SETTINGS['secret']}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        reply = http.request(
            method, url + path, headers=headers, body=urlencode(form or {}).encode()
        )
        assert reply.ok, reply.body
        return json.loads(reply.body or "{}")

    return call


@pytest.fixture
def local(url, serve, clock):
    server = serve(partial(localstripe.adapt, url))
    return Rig("stripe", server, None, SETTINGS, {"authorize": ["pm_card_visa"]}, clock)


def test_a_card_is_held_captured_and_refunded_though_replies_are_lost(local, call):
    for lost in ("/confirm", "/capture", "POST /v1/refunds"):
        local.server.spoil("drop_after", on=lost)

    hold = local.done("authorize")
    refund = local.done("refund", of=local.done("capture", of=hold), amount=1200)

    intent = call("GET", f"/v1/payment_intents/{hold.reference}")
    assert (intent["status"], intent["amount"], intent["currency"]) == ("succeeded", 5000, "eur")
    refunds = call("GET", f"/v1/refunds?payment_intent={hold.reference}")["data"]
    assert [(it["id"], it["amount"]) for it in refunds] == [(refund.reference, 1200)]


def test_a_hold_is_released_and_a_replay_finds_it_so(local, call):
    hold = local.done("authorize")
    local.done("release", of=hold)
    local.done("release", of=hold)
    assert call("GET", f"/v1/payment_intents/{hold.reference}")["status"] == "canceled"
    assert hold.look_up().status is Status.SUCCEEDED


@pytest.mark.parametrize(
    ("number", "failure"),
    [
        ("4000000000000341", Failure.CARD_DECLINED),
        ("4000002760003184", Failure.AUTHENTICATION_FAILED),
    ],
    ids=["declined", "challenge with no redirect"],
)
def test_an_intent_that_cannot_go_on_is_cancelled(local, call, number, failure):
    card = {"number": number, "exp_month": 12, "exp_year": 2040, "cvc": "123"}
    form = {"type": "card", **{f"card[{name}]": value for name, value in card.items()}}
    job = local.job("authorize", token=call("POST", "/v1/payment_methods", form)["id"])

    assert (job.attempt(), job.answer.failure) == ("declined", failure)
    assert call("GET", f"/v1/payment_intents/{job.reference}")["status"] == "canceled"


def test_its_signed_event_names_the_operation(local, call, receiver):
    hook = {"url": receiver.url, "secret": SETTINGS["webhook_secret"]}
    call("POST", "/_config/webhooks/paykeel", hook | {"events[]": "payment_intent.succeeded"})
    hold = local.done("authorize")
    local.done("capture", of=hold)

    change = Change(key=hold.entry.key, reference=hold.reference)
    for count in range(1, 5):  # An earlier test's event may still be on its way.
        event = receiver.wait_for(count)[count - 1]
        if local.notify(event.headers, event.body) == [hold.entry.key, change]:
            return
    pytest.fail("No event named the operation.")
