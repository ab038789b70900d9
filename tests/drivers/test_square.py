from datetime import timedelta

import pytest

from payments.base.failures import Failure
from payments.providers.contract import Status


@pytest.mark.parametrize("currency", ["EUR", "JPY", "KWD", "ISK"])
def test_the_number_on_the_wire_is_isos(square, currency):
    number = square.books.issue(2000, currency)
    square.done("debit", token=number, amount=1234, currency=currency)
    assert square.books.balance(number) == 766


def test_a_decline_has_its_reason(square):
    for number, failure in {
        square.books.issue(1): Failure.INSUFFICIENT_FUNDS,
        square.books.issue(9000, "USD"): Failure.CURRENCY_MISMATCH,
        square.books.issue(9000, state="BLOCKED"): Failure.INVALID_TOKEN,
        "1234": Failure.INVALID_TOKEN,
    }.items():
        job = square.job("debit", token=number)
        assert (job.attempt(), job.answer.failure) == ("declined", failure)


def test_the_number_is_sent_only_to_find_the_card(square):
    debit = square.done("debit")
    square.done("cancel", of=debit).look_up()
    naming = [r for r in square.server.requests if debit.token in r.target + r.body.decode()]
    assert {request.target for request in naming} == {"/v2/gift-cards/from-gan"}


def test_a_refused_resend_is_no_decline_while_the_first_try_may_still_land(square):
    number = square.books.issue(0)
    job = square.job("debit", token=number)
    square.server.spoil("delayed", on="/activities")
    assert [job.attempt(), job.attempt()] == ["unknown", "unknown"]

    square.books.cards[number]["balance_money"]["amount"] = 5000
    square.server.deliver()

    assert (job.attempt(), square.books.taken()) == ("succeeded", 5000)


def test_refunds_never_exceed_the_debit_however_old_or_far_down_it_is(square):
    square.books.page_size = 2
    debit = square.done("debit")
    square.clock.shift(timedelta(days=400))
    square.done("refund", of=square.done("debit"))
    for _ in range(2):
        square.done("refund", of=debit, amount=2000)

    refund = square.job("refund", of=debit, amount=2000)

    assert (refund.attempt(), refund.answer.code) == ("declined", "exceeds_redeemed")
    assert square.books.taken() == 1000


def test_a_replayed_cancel_does_not_give_the_money_back_twice(square):
    debit = square.done("debit")
    first = square.done("cancel", of=debit, key="cancel:leg")
    square.clock.shift(timedelta(days=2))

    replay = square.done("cancel", of=debit, key="cancel:leg:2")

    assert (replay.reference, square.books.taken()) == (first.reference, 0)
    assert replay.look_up().status is Status.SUCCEEDED


def test_a_cancel_refused_on_a_blocked_card_can_be_replayed(square):
    debit = square.done("debit")
    square.books.cards[debit.token]["state"] = "BLOCKED"
    refused = square.job("cancel", of=debit, key="cancel:leg")
    assert refused.attempt() == "declined"
    square.books.cards[debit.token]["state"] = "ACTIVE"

    square.done("cancel", of=debit, key="cancel:leg:2")

    assert (square.books.taken(), refused.look_up().status) == (0, Status.ABSENT)
