"""A session that is paid while a failover, which lost nothing, keeps it in review."""

from datetime import timedelta

import pytest

from ops import sweeps
from ops.recovery import runner
from outbox.db import units
from payments.providers import lookups, restored
from tests.support.driving import drain
from tests.support.operating import breaches, run
from tests.support.outside import key_of
from tests.support.parcels import Order, books
from tests.support.shop import card, gift
from tests.support.splits import splits
from tests.support.staff import Staff, words


def fail_over():
    """Returns what the look-ups have to say."""
    with units.begin("test"):
        runner.hold_unfinished()
    client, hold = lookups.Client(rate=10_000), timedelta(seconds=60)
    return list(runner.look_up_all(client, hold=hold, debited={}, progress=lambda _: None))


def in_review(shop, *cards, **terms):
    """An order that was collecting at a failover, and whose cards have been held since."""
    order = Order(shop, gift(amount=3000), submit=False, **terms)
    fail_over()
    pay(order, *cards)
    assert (order.now["status"], restored.stage(order.session["id"])) == ("AUTHORIZED", "REVIEW")
    return order


def pay(order, *legs, submit=True):
    for leg in legs:
        order.shop.post(f"{order.path}/legs", leg)
    if submit:
        order.shop.post(f"{order.path}/submit")
    drain()


@pytest.mark.parametrize("submit", [True, False])
def test_a_capture_on_record_is_not_taken_for_a_lost_one(shop, sandbox, submit):
    order = in_review(shop, card(amount=4000), card("card_capture_declined", amount=3000))
    assert order.ship(10000, final=True)["status"] == "COLLECTING"
    pay(order, card("card_ok_b", amount=3000), submit=submit)
    before = order.now["status"], books(sandbox)

    assert not [line for line in fail_over() if "could not be looked up" in line]
    drain()
    assert (order.now["status"], books(sandbox), breaches()) == (*before, [])


def test_new_splits_are_not_scaled_by_the_total_of_a_declined_capture(shop, sandbox, wallets):
    ada = wallets.open()
    order = in_review(shop, card("card_capture_declined", amount=7000))
    assert order.ship(5000, final=True, splits=splits({ada: 4500}))["status"] == "COLLECTING"
    shop.ok("PATCH", order.path, {"splits": splits({ada: 9000})})
    pay(order, card(amount=7000))

    assert order.ship(5000, final=True)["status"] == "COMPLETED"
    assert (sandbox.books.taken(), wallets.balance(ada), breaches()) == (5000, 4500, [])


@pytest.mark.parametrize("how", ["one", "all", "command"])
def test_a_lapse_after_a_parcel_completes_the_session_once_the_hold_is_lifted(
    shop, sandbox, hear, how
):
    order = in_review(shop, card(amount=7000))
    order.ship(500)
    sandbox.books.lapse(key_of(order.now))
    assert (hear(order.now)["status"], books(sandbox)) == ("AUTHORIZED", (3000, 0))

    if how == "one":
        Staff("fay", "finance").do("clear-hold", order.session["id"])
    elif how == "all":
        Staff("fay", "finance").do("nothing-was-lost")
    else:
        run("recover", "--nothing-lost")
    sweeps.sweep(100)
    drain()
    assert (order.now["status"], order.now["failure_code"]) == ("COMPLETED", "hold_expired")
    assert (books(sandbox), breaches()) == ((500, 0), [])


@pytest.mark.parametrize("lapsed", [False, True])
def test_a_failed_parcel_gives_no_gift_money_back_until_the_hold_is_lifted(
    shop, sandbox, hear, lapsed
):
    order = in_review(shop, card(amount=7000))
    order.ship(500)
    if lapsed:
        sandbox.books.lapse(key_of(order.now), notify=False)
    else:
        sandbox.books.decline_next("capture")
    order.ship(5000)
    assert order.captures == [(500, "SUCCEEDED"), (5000, "FAILED")]
    assert (hear(order.now)["status"], sandbox.books.taken()) == ("AUTHORIZED", 3000)
    assert order.ask(5000).status_code == 409
    with units.begin("test"):
        runner.hold_unfinished()
    runner.look_up_due()
    assert (restored.stage(order.session["id"]), len(order.captures)) == ("REVIEW", 2)

    run("recover", "--nothing-lost")
    drain()
    assert (order.now["status"], books(sandbox), breaches()) == ("COMPLETED", (500, 0), [])


def test_gift_cards_that_pay_after_a_declined_capture_show_as_a_capture(shop):
    order = in_review(shop, card("card_capture_declined", amount=7000))
    order.ship(10000, final=True)
    pay(order, gift("gift_7000", amount=7000))

    assert (order.now["status"], breaches()) == ("COMPLETED", [])
    assert order.captures == [(10000, "FAILED"), (10000, "SUCCEEDED")]


def test_lifting_a_hold_warns_that_gift_money_goes_back_before_the_deadline(shop, sandbox, hear):
    order = in_review(shop, card(amount=7000))
    order.ship(500)
    sandbox.books.lapse(key_of(order.now))
    hear(order.now)
    fay = Staff("fay", "finance")
    asked = fay.ask("clear-hold", order.session["id"])
    fay.confirm(asked)
    drain()
    assert books(sandbox) == (500, 0)
    assert "completes at once" in words(asked)
