from datetime import timedelta

import pytest

from payments.base.failures import Failure
from payments.providers.contract import Forged, Status, Unknown
from tests.support.fakes.stripe import signed


def crowd(stripe, count=301):
    for _ in range(count):
        stripe.books.create_intent(100, "eur", "manual", metadata={})


@pytest.mark.parametrize(
    ("currency", "amount", "wire"),
    [
        ("EUR", 1230, 1230),
        ("JPY", 1230, 1230),
        ("KWD", 1230, 1230),
        ("ISK", 1230, 123000),
        ("MGA", 123000, 1230),
    ],
)
def test_the_number_on_the_wire_is_stripes_own(stripe, currency, amount, wire):
    money = {"amount": amount, "currency": currency}
    hold, page = stripe.done("authorize", **money), stripe.job("authorize", token=None, **money)
    page.attempt()
    stripe.books.pay(page.reference)
    assert stripe.books.held() == 2 * wire
    assert {it["currency"] for it in stripe.books.all("pi_")} == {currency.lower()}

    capture = stripe.done("capture", of=hold, **money)
    assert stripe.books.taken() == wire
    stripe.done("refund", of=capture, **money)
    assert stripe.books.taken() == 0


def test_a_million_forints_can_be_charged(stripe):
    stripe.driver().check(100_000_000, "HUF", token="pm_ok", options={})
    stripe.done("authorize", amount=100_000_000, currency="HUF")
    assert stripe.books.held() == 100_000_000


def test_a_refunds_id_may_start_with_anything(stripe):
    stripe.books.refund_prefix = "pyr"
    refund = stripe.done("refund", of=stripe.done("capture", of=stripe.done("authorize")))
    assert refund.reference.startswith("pyr_")
    assert refund.look_up().status is Status.SUCCEEDED
    assert refund.driver.send(refund.operation).reference == refund.reference  # A replay.


def test_a_partial_authorization_is_reported_at_what_is_held(stripe):
    hold = stripe.done("authorize", amount=5000, currency="ISK")
    stripe.books.objects[hold.reference]["amount_capturable"] = 200_000
    assert hold.look_up().amount == 2000


def test_an_amount_that_stripe_cannot_count_is_never_rounded(stripe):
    assert stripe.job("authorize", amount=12345, currency="MGA").finish() == "declined"
    assert stripe.server.requests == []


def test_a_declined_intent_is_cancelled_before_the_decline_is_reported(stripe):
    job = stripe.job("authorize", token="pm_insufficient_funds")
    stripe.server.spoil("rate_limited", on="/cancel")
    assert job.attempt() == "unknown"
    assert job.results[0].sent

    assert job.finish() == "declined"
    assert (job.answer.failure, job.answer.code) == (
        Failure.INSUFFICIENT_FUNDS,
        "insufficient_funds",
    )
    assert stripe.books.objects[job.reference]["status"] == "canceled"
    assert job.look_up().status is Status.DECLINED


def test_an_unknown_payment_method_is_an_invalid_token(stripe):
    job = stripe.job("authorize", token="pm_nobody")
    stripe.server.spoil("drop_after")
    assert (job.finish(), job.answer.failure) == ("declined", Failure.INVALID_TOKEN)
    assert len(job.results) == 2  # A stored refusal is every try's answer, so there is no wait.
    assert job.results[-1].detail == "resource_missing (about payment_method)"


@pytest.mark.parametrize(
    ("method", "outcome"), [("pm_ok", "succeeded"), ("pm_generic_decline", "declined")]
)
@pytest.mark.parametrize(
    ("token", "waiting"), [("pm_3ds", "requires_action"), ("pm_processing", "pending")]
)
def test_an_authorization_that_waits_ends_as_the_bank_decides(
    stripe, token, waiting, method, outcome
):
    job = stripe.job("authorize", token=token)
    assert [job.attempt(), job.attempt()] == [waiting, waiting]
    stripe.books.pay(job.reference, method)
    assert job.attempt() == outcome
    assert stripe.books.objects[job.reference]["status"] in ("requires_capture", "canceled")


def test_checkout_stays_open_after_a_decline_and_then_names_its_intent(stripe):
    page = stripe.job("authorize", token=None)
    page.attempt()
    stripe.books.pay(page.reference, "pm_generic_decline")
    assert page.attempt() == "requires_action"
    stripe.books.pay(page.reference)

    assert page.attempt() == "succeeded"
    assert (page.reference[:3], page.answer.last4) == ("pi_", "4242")
    stripe.done("capture", of=page, amount=3000)
    assert stripe.money() == (3000, 0, 0)


def test_a_shopper_who_pays_just_before_the_release_is_released_too(stripe):
    page = stripe.job("authorize", token=None)
    page.attempt()
    stripe.books.pay(page.reference)

    release = stripe.done("release", of=page)

    assert stripe.money() == (0, 0, 0)
    assert release.look_up().status is Status.SUCCEEDED


def test_a_release_refused_while_processing_goes_through_afterwards(stripe):
    hold = stripe.job("authorize", token="pm_processing")
    hold.attempt()
    release = stripe.job("release", of=hold)
    assert release.attempt() == "unknown"
    stripe.books.pay(hold.reference)
    assert (release.attempt(), stripe.books.held()) == ("succeeded", 0)


@pytest.mark.parametrize("after_effect", [False, True])
@pytest.mark.parametrize("call", ["/payment_intents", "/confirm", "/capture"])
def test_a_stored_500_does_not_strand_a_payment(stripe, call, after_effect):
    stripe.books.store_500(call, after_effect=after_effect)
    stripe.done("capture", of=stripe.done("authorize"))
    assert stripe.money() == (5000, 0, 0)


@pytest.mark.parametrize(
    ("after_effect", "outcome", "left"), [(False, "dead", 5000), (True, "succeeded", 4000)]
)
def test_a_refund_never_changes_its_key_to_get_past_a_stored_500(
    stripe, after_effect, outcome, left
):
    refund = stripe.job(
        "refund", of=stripe.done("capture", of=stripe.done("authorize")), amount=1000
    )
    stripe.books.store_500("/refunds", after_effect=after_effect)

    assert (refund.finish(), stripe.books.taken()) == (outcome, left)
    keys = {call.headers["Idempotency-Key"] for call in stripe.server.calls("POST /v1/refunds")}
    assert keys == {refund.entry.key}


def test_a_replayed_answer_is_not_taken_for_the_present_state(stripe):
    refund = stripe.done("refund", of=stripe.done("capture", of=stripe.done("authorize")))
    stripe.books.objects[refund.reference] |= {"status": "failed", "failure_reason": "declined"}
    assert refund.driver.send(refund.operation).status is Status.DECLINED


def test_on_a_busy_account_the_key_finds_what_the_list_cannot(stripe):
    job = stripe.job("authorize")
    stripe.server.spoil("drop_after", on="/confirm")
    job.attempt()
    crowd(stripe)
    assert (job.finish(), stripe.books.held()) == ("succeeded", 5000)


def test_once_the_key_has_expired_a_search_is_believed_only_if_it_finds(stripe):
    held, unsent = stripe.done("authorize"), stripe.job("authorize")
    stripe.clock.shift(timedelta(days=2))
    crowd(stripe)

    assert held.look_up(reference="").reference == held.reference
    with pytest.raises(Unknown, match="too many"):
        unsent.look_up()


def test_a_hold_that_someone_else_captured_is_neither_ours_nor_released(stripe):
    hold = stripe.done("authorize")
    stripe.books.capture(stripe.books.objects[hold.reference], 100)
    assert stripe.job("capture", of=hold).attempt() == "declined"
    assert stripe.job("release", of=hold).attempt() == "declined"


def test_a_payout_is_pending_then_posted_and_may_come_back(stripe):
    job = stripe.job("payout", token="acct_slow/usba_1")
    assert job.attempt() == "pending"
    payout = stripe.books.objects[job.reference]
    assert payout["to"] == {"recipient": "acct_slow", "payout_method": "usba_1"}
    payout["status"] = "posted"
    assert job.attempt() == "succeeded"
    payout |= {"status": "returned", "status_details": {"returned": {"reason": "recalled"}}}
    assert (job.attempt(), job.answer.code) == ("declined", "recalled")


def test_a_payout_is_found_on_a_later_page(stripe):
    first = stripe.done("payout")
    details = {k: stripe.books.objects[first.reference][k] for k in ("to", "amount", "from")}
    for _ in range(100):
        stripe.books.create_payout(**details)
    assert first.look_up(reference="").reference == first.reference


def test_an_id_that_would_change_the_path_is_never_sent(stripe):
    hold = stripe.job("authorize")
    hold.entry.reference = "pi_1/../../refunds?x="
    for type in ("capture", "release", "refund"):
        assert stripe.job(type, of=hold).attempt() == "unknown"
    assert stripe.server.requests == []


def test_a_signed_event_names_its_operation(stripe):
    hold, payout = stripe.done("authorize"), stripe.done("payout")
    full = {"data": {"object": stripe.books.objects[hold.reference]}}
    assert stripe.notify(*signed(full)) == [hold.entry.key]
    assert stripe.notify(*signed({"related_object": {"id": payout.reference}})) == [
        payout.entry.key
    ]
    for other in (
        {"data": {"object": {"metadata": None}}},
        {"related_object": {"id": "obp_0"}},
        {},
    ):
        assert stripe.notify(*signed(other)) == []


def test_forged_stale_and_malformed_events_are_refused(stripe):
    headers, body = signed({})
    for notification in (
        signed({}, secret="whsec_other"),
        signed({}, age=301),
        signed(b"[1]"),
        signed(b"\xff"),
        (headers, body + b" "),
        ({}, body),
        *(({"Stripe-Signature": text}, body) for text in ("t=x", "t=1,v1=é", "t=1,v1", ",,")),
    ):
        with pytest.raises(Forged):
            stripe.notify(*notification)
    del stripe.settings["webhook_secret"]
    with pytest.raises(Forged):
        stripe.notify(*signed({}, secret=""))
