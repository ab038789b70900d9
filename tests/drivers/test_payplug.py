import json
from datetime import timedelta

import pytest

from payments.base.failures import Failure
from payments.providers.contract import Change, Forged, Status, Unknown


def notify(payplug, document):
    return payplug.notify({}, json.dumps(document).encode())


def captured(payplug):
    return payplug.done("capture", of=payplug.done("authorize"))


@pytest.mark.parametrize("token", [None, "card_3ds"])
def test_the_shopper_finishes_on_payplugs_page(payplug, token):
    job = payplug.job("authorize", token=token, amount=1234)
    assert job.attempt() == "requires_action"
    payplug.books.pay(job.reference)
    assert (job.attempt(), job.answer.last4, payplug.books.held()) == ("succeeded", "4242", 1234)


@pytest.mark.parametrize(
    ("token", "failure"),
    [
        ("card_insufficient_funds", Failure.INSUFFICIENT_FUNDS),
        ("card_3ds_declined", Failure.AUTHENTICATION_FAILED),
        ("card_nobody", Failure.INVALID_TOKEN),
    ],
)
def test_a_decline_has_its_reason(payplug, token, failure):
    job = payplug.job("authorize", token=token)
    assert (job.attempt(), job.answer.failure) == ("declined", failure)


def test_a_refund_that_may_have_left_is_never_sent_again(payplug):
    refund = payplug.job("refund", of=captured(payplug), amount=1000)
    payplug.server.spoil("drop_before", on="POST")
    assert refund.finish() == "dead"
    assert len([call for call in payplug.server.calls("POST") if "refunds" in call.path]) == 1


def test_a_refund_waits_until_payplug_allows_it(payplug):
    payplug.books.refund_delay = 600
    payplug.done("refund", of=captured(payplug))
    assert payplug.books.taken() == 0


def test_a_refund_below_the_minimum_is_declined(payplug):
    refund = payplug.job("refund", of=captured(payplug), amount=9)
    assert (refund.attempt(), refund.answer.code) == ("declined", "invalid_amount")


def test_a_partial_capture_never_takes_the_whole_hold(payplug):
    assert payplug.job("capture", of=payplug.done("authorize"), amount=100).attempt() == "declined"
    assert payplug.books.taken() == 0


def test_an_aborted_hold_reads_as_ended_and_not_as_a_refused_capture(payplug):
    hold = payplug.done("authorize")
    payplug.done("release", of=hold)
    assert payplug.job("capture", of=hold).look_up().failure == Failure.HOLD_EXPIRED


def test_a_hold_that_cannot_be_aborted_is_pending_until_it_lapses(payplug):
    payplug.books.aborts_holds = False
    hold = payplug.done("authorize")
    release = payplug.job("release", of=hold)
    assert [release.attempt(), release.attempt()] == ["pending", "pending"]

    payplug.clock.shift(timedelta(days=7, hours=1))

    assert release.attempt() == "succeeded"
    capture = payplug.job("capture", of=hold)
    assert (capture.attempt(), capture.answer.failure) == ("declined", Failure.HOLD_EXPIRED)


@pytest.mark.parametrize("newest_first", [True, False])
def test_a_lost_payment_is_found_whatever_the_lists_order(payplug, newest_first):
    def crowd():
        for _ in range(51):
            payplug.done("authorize")

    payplug.books.newest_first = newest_first
    crowd()
    payplug.clock.shift(timedelta(hours=1))
    job = payplug.done("authorize")
    crowd()
    assert job.look_up(reference="").reference == job.reference
    assert payplug.job("authorize").look_up().status is Status.ABSENT


def test_a_notification_is_believed_only_as_far_as_fetching_confirms_it(payplug):
    hold = payplug.done("authorize")
    refund = payplug.done("refund", of=payplug.done("capture", of=hold))
    lie = {"object": "payment", "id": hold.reference, "metadata": {"paykeel_key": "capture:other"}}
    assert notify(payplug, lie) == [
        hold.entry.key,
        Change(key=hold.entry.key, reference=hold.reference),
    ]
    assert notify(payplug, payplug.books.refunds[refund.reference]) == [
        refund.entry.key,
        Change(reference=hold.reference, caused_by=refund.entry.key),
    ]
    with pytest.raises(Forged):
        notify(payplug, {"object": "payment", "id": "pay_unknown"})
    payplug.server.spoil("proxy_404")
    with pytest.raises(Unknown):
        notify(payplug, lie)


def test_a_malformed_notification_causes_no_call(payplug):
    for document in (
        [],
        {"object": "payment", "id": "pay_1/../../account"},
        {"object": "payment", "id": "pay_1\n"},
        {"object": "payment", "id": ["pay_1"]},
        {"object": "refund", "id": "re_1"},
        {"object": "refund", "id": "re_1?x", "payment_id": "pay_1"},
        {"object": "card", "id": "card_1"},
    ):
        with pytest.raises(Forged):
            notify(payplug, document)
    assert payplug.server.requests == []
