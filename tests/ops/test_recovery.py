"""A backup is restored behind its providers. Their books say whether money moved twice."""

from datetime import timedelta

import pytest
from django.test import Client

from intents import operations as intents
from ops import sweeps
from ops.models import Timeline
from outbox import dead_letters
from outbox.db import units
from outbox.models import Cause, Entry, State
from payments.providers import accounts
from tests.support.driving import drain, step
from tests.support.operating import breaches, run
from tests.support.shop import card, gift
from tests.support.wallets import payout, wallet

ORDER = 10000


@pytest.fixture(params=["keys", "no keys"])
def has_keys(request, shop, sandbox):
    if request.param == "no keys":
        sandbox.books.deduplicate = False
        for provider in shop.providers.values():
            with units.begin("test") as unit:
                accounts.change_settings(unit, provider.id, {"key_lifetime_seconds": 0})
    return request.param == "keys"


@pytest.fixture
def recover(sandbox):
    def run_it(*arguments):
        sent = len(sandbox.books.requests)
        ran = run("recover", "--rate", "10000", *arguments)
        assert {request.type for request in sandbox.books.requests[sent:]} <= {
            "look_up",
            "balance",
            "movements",
            "changes",
        }
        assert breaches() == []
        return ran

    return run_it


def resume():
    assert run("recover", "--resume").output == "Resumed.\n"
    sweeps.sweep(100)
    drain()
    assert breaches() == []


def replay_a_day_later(clock):
    clock.shift(timedelta(days=1))
    for key in Entry.objects.filter(state=State.DEAD).values_list("key", flat=True):
        with units.begin("support") as unit:
            dead_letters.replay(unit, key, reason="The provider confirms that it never came.")
    drain()


@pytest.mark.parametrize("steps_lost", [1, 9])
def test_payments_end_whole_wherever_the_backup_and_the_crash_caught_them(
    shop, sandbox, clock, back_up, recover, has_keys, steps_lost
):
    payments = []
    for age in range(4):
        step()
        for kind in ("ok", "decline", "capture_declined"):
            tokens = f"gift_3000_n{len(payments)}", f"card_{kind}_{age}"
            payments.append((shop.pay(gift(tokens[0], amount=3000), card(tokens[1])), tokens))
    restore = back_up()
    for _ in range(steps_lost):
        step()
    paid = [session for session, _ in payments if shop.reload(session)["status"] == "COMPLETED"]
    restore()

    assert not recover().error
    resume()
    assert not (has_keys and Entry.objects.filter(state=State.DEAD))
    replay_a_day_later(clock)

    for session, tokens in payments:
        status = shop.reload(session)["status"]
        assert status == "COMPLETED" or (session not in paid and status in ("FAILED", "EXPIRED"))
        assert sum(map(sandbox.books.taken, tokens)) == (ORDER if status == "COMPLETED" else 0)
    assert sandbox.books.unfinished() == []
    assert all(sandbox.books.sent(it.key) == 1 for it in sandbox.books.operations())
    assert not run("reconcile", "--rate=10000", "--since=2020-01-01").error


def test_if_the_restore_goes_unnoticed_the_sweeper_undoes_a_payment_that_was_completed(
    shop, sandbox, back_up
):
    shop.pay(gift(amount=3000), card())
    step()
    restore = back_up()
    drain()
    restore()
    Timeline.objects.all().delete()

    sweeps.sweep(100)
    drain()
    assert sandbox.books.taken() == 7000


def test_nothing_moves_until_the_operator_resumes(shop, sandbox, back_up, recover):
    session = shop.pay(gift(amount=3000), card())
    back_up()()
    assert "paused until `recover --resume`" in recover().output
    assert recover() == recover()

    assert not sweeps.sweep(100)
    drain()
    assert (shop.reload(session)["status"], sandbox.books.operations()) == ("PROCESSING", [])
    resume()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("EXPIRED", 0)


def test_lost_requests_are_read_from_their_effects(shop, sandbox, back_up, recover, has_keys):
    def legs(name, kind="ok"):
        return gift(f"gift_3000_{name}", amount=3000), card(f"card_{kind}_{name}")

    submitted = shop.session(*legs("a"))
    captured, canceled = (shop.pay(*legs(name), capture="manual") for name in "bc")
    challenged, abandoned = (shop.pay(*legs(name, "3ds")) for name in "de")
    drain()
    given_up = shop.session(*legs("f"), capture="manual")
    restore = back_up()
    sandbox.books.pass_challenge(f"authorize:{challenged['legs'][1]['id']}")
    for session, action in ((submitted, "submit"), (captured, "capture"), (given_up, "submit")):
        shop.post(f"/v1/sessions/{session['id']}/{action}")
    Client().get(
        Entry.objects.get(subject=challenged["id"], state=State.LIVE).payload["return_url"]
    )
    drain()
    for session in (canceled, abandoned, given_up):
        shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    books = sandbox.books.as_json()["operations"]
    restore()

    assert not recover().error
    resume()
    ends = [
        shop.reload(it) for it in (submitted, captured, challenged, canceled, abandoned, given_up)
    ]
    assert [(it["amount_captured"], it["amount_to_return"]) for it in ends] == [
        *[(ORDER, 0)] * 3,
        *[(0, 0)] * 3,
    ]
    assert sandbox.books.as_json()["operations"] == books


def test_a_session_that_may_have_taken_an_unknown_card_is_kept_and_reported(
    shop, sandbox, back_up, recover
):
    session = shop.session(gift(amount=3000))
    drain()
    restore = back_up()
    shop.post(f"/v1/sessions/{session['id']}/legs", card(amount=7000))
    shop.post(f"/v1/sessions/{session['id']}/submit")
    drain()
    restore()

    assert f"{session['id']}: it may have been paid with tenders" in recover().output
    resume()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("COLLECTING", ORDER)


def test_a_lost_gift_amount_is_asked_for_and_never_guessed(
    shop, sandbox, back_up, recover, alter_answers
):
    alter_answers(amount=None)
    session = shop.pay(gift("gift_3000"), card())
    leg = session["legs"][0]["id"]
    restore = back_up()
    step()
    step()
    restore()

    assert f"recover --debited {leg}=AMOUNT" in recover().output
    resume()
    assert Entry.objects.get(state=State.DEAD).cause == Cause.IN_DOUBT
    assert not sandbox.books.operations("authorize")

    assert not recover("--debited", f"{leg}=3000").error
    resume()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("COMPLETED", ORDER)


def test_a_wallet_pays_again_in_the_restored_ledger(shop, wallets, sandbox, back_up, recover):
    account = wallets.open(3000)
    session = shop.pay(wallet(account), card())
    restore = back_up()
    drain()
    restore()

    assert not recover().error
    assert shop.reload(session)["status"] == "COMPLETED"
    assert (wallets.balance(account), sandbox.books.taken()) == (0, 7000)


def test_payouts_and_refunds_are_paid_once(shop, wallets, sandbox, back_up, recover, has_keys):
    session, account = shop.pay(card()), wallets.open(9000)
    drain()
    wallets.limit(2000, "TRANSACTION", action="REVIEW")
    refund = shop.post(f"/v1/sessions/{session['id']}/refunds", {"amount": 500})
    queued, reviewed = (wallets.start(payout(account, amount)) for amount in (1000, 3000))
    restore = back_up()
    with units.begin("support") as unit:
        intents.approve(unit, shop.id, reviewed["id"], reason="Known customer")
    drain()
    restore()

    assert not recover().error
    resume()
    statuses = [shop.reload(it)["status"] for it in (refund, queued, reviewed)]
    assert statuses == ["SUCCEEDED", "SETTLED", "SETTLED"]
    assert (sandbox.books.refunded(), sandbox.books.paid_out()) == (500, 4000)
    assert wallets.balance(account) == 5000


def test_a_freeze_does_not_hide_a_payout_that_was_sent(shop, wallets, sandbox, back_up, recover):
    account = wallets.open(9000)
    wallets.limit(2000, "TRANSACTION", action="REVIEW")
    reviewed = wallets.start(payout(account, 3000))
    restore = back_up()
    wallets.review(reviewed, "approve")
    drain()
    restore()
    wallets.freeze(account)

    assert not recover().error
    resume()
    assert shop.reload(reviewed)["status"] == "SETTLED"
    assert (wallets.balance(account), sandbox.books.paid_out()) == (6000, 3000)


def test_work_that_is_queued_later_is_looked_up_first(shop, sandbox, back_up, recover, has_keys):
    session = shop.pay(gift(amount=3000), card())
    restore = back_up()
    drain()
    restore()
    sandbox.faults.add("error", on="look_up", times=100)
    assert "could not be looked up" in recover().output

    sandbox.faults.clear()
    run("recover", "--nothing-lost")
    resume()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("COMPLETED", ORDER)
    assert [sandbox.books.sent(kind) for kind in ("debit", "authorize", "capture")] == [1, 1, 1]


def test_work_that_is_queued_later_is_not_withdrawn_unasked(shop, sandbox, back_up, recover):
    session = shop.pay(gift(amount=3000), card(), capture="manual")
    restore = back_up()
    drain()
    restore()
    sandbox.faults.add("error", on="look_up", times=100)
    recover()
    sandbox.faults.clear()
    run("recover", "--nothing-lost")
    run("recover", "--resume")
    step()  # Finds the debit, and queues the authorization that the provider already has.

    shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    assert (sandbox.books.taken(), sandbox.books.unfinished()) == (0, [])


def test_bad_options_are_named(shop):
    assert "leg_...=3000" in run("recover", "--debited", "3000").error
    assert "no leg" in run("recover", "--debited", f"leg_{'0' * 26}=5").error
    assert "whole number of hours" in run("recover", "--hold-hours", "0").error
    assert run("recover", "--resume").output == "Nothing was paused.\n"
