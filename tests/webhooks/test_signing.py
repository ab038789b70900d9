import time

import pytest
import standardwebhooks
import stripe

from tests.support.receiver import Received
from webhooks import signing

BODY = '{"type":"session.completed","note":"café ☕"}'.encode()


def signed(*secrets, age=0):
    at = int(time.time()) - age
    return Received("/", signing.headers(event_id="evt_1", body=BODY, secrets=secrets, at=at), BODY)


def assert_rejected(received, secret):
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        received.verify_standard(secret)
    with pytest.raises(stripe.SignatureVerificationError):
        received.verify_stripe(secret)


def test_both_stock_verifiers_accept_either_secret_of_a_rotation():
    old, new = signing.new_secret(), signing.new_secret()
    for secret in (old, new):
        assert signed(new, old).verify(secret)["note"] == "café ☕"


def test_both_reject_another_secret_a_changed_body_and_an_old_try():
    secret = signing.new_secret()
    assert_rejected(signed(secret), signing.new_secret())
    assert_rejected(Received("/", signed(secret).headers, BODY + b" "), secret)
    assert_rejected(signed(secret, age=600), secret)
