"""Takes out each safeguard in turn, and shows that its absence is caught.

The two locks need real threads, and are in `test_locks.py`.
"""

import re
from copy import copy
from dataclasses import replace

import pytest
from django.utils import timezone

from intents import fees
from intents.models import Intent
from outbox.worker import recording
from payments.checkout import actions, gift_cards
from payments.erasures import rules
from payments.events.models import Event
from payments.ledger import payees
from payments.ledger.gift_cards import pins
from payments.ledger.gift_cards import returns as card_returns
from payments.ledger.models import GiftCard
from payments.providers import movements, replies, tries, work
from payments.sessions import calls, fallbacks, late_payments, loading, progress, returns, takings
from payments.sessions.capturing import captures
from payments.sessions.models import Dispute, Leg
from payments.sessions.outside import adoption, differences
from payments.sessions.refunding import refunds
from payments.sessions.shares import clawbacks, splits
from tests.simulation import episode
from tests.simulation.world import World
from tests.support.deploying import slow

pytestmark = slow

TWICE = r"was performed \d times"
PARCELS = ["buy", "capture manually", "ship in parcels"]
REFUNDS, DISPUTES = "staff refund, or tries to", "bank disputes, or tries to"


@pytest.fixture
def caught(transactional_db, monkeypatch):
    """Whether a short episode shows the symptom, when some faults are frequent and the rest absent.

    `habits` are what nearly everyone then does. Any change to the product deals the faults anew, so
    the seeds after the one given get their turn before the safeguard is called untested.
    """

    fault = World.fault

    def search(symptom, *, seed, under=(), habits=(), seldom=(), payments=16):
        def only_those_faults(world, name, probability):
            return fault(world, name, 0.3 / (world.roughness or 1) if name in under else 0)

        def with_those_habits(world, name, probability):
            return world.chance(0.95 if name in habits else 0.05 if name in seldom else probability)

        monkeypatch.setattr(World, "fault", only_those_faults)
        monkeypatch.setattr(World, "habit", with_those_habits)
        for tried in (it for it in range(seed, seed + 40) if it % 4 != 3):  # Failovers are slow.
            if re.search(symptom, "\n".join(episode.play(tried, payments).breaches)):
                return True
        return False

    return search


def test_without_the_lease_check_a_stalled_worker_records_a_stale_answer(monkeypatch, caught):
    monkeypatch.setattr(recording, "holds", lambda claim, entry: True)

    # The stale try is logged after the answer of the worker that took the entry over.
    stale = "was sent again after its provider had answered"
    assert caught(stale, seed=6, under=["worker stalls before recording"])


def test_without_the_look_up_a_resend_moves_money_twice(monkeypatch, caught):
    def send_blindly(driver, operation, entry, **options):
        as_if_first = copy(entry)
        as_if_first.first_sent_at, as_if_first.outcome = None, ""
        return attempt(driver, operation, as_if_first, **options)

    attempt = tries.attempt
    monkeypatch.setattr(tries, "attempt", send_blindly)

    assert caught(TWICE, seed=1, under=["reply is lost"])


def test_if_absent_were_reason_enough_to_resend_a_late_request_would_pay_twice(monkeypatch, caught):
    monkeypatch.setattr(tries, "may_send_again", lambda driver, operation, entry: True)

    assert caught(TWICE, seed=1, under=["request arrives late"])


def test_if_any_age_were_believed_a_clock_set_back_would_pay_twice(monkeypatch, caught):
    def credulous(driver, operation, entry):
        young = timezone.now() - entry.first_sent_at < driver.key_lifetime(operation) * 0.75
        return (young and not entry.outcome) or may_send_again(driver, operation, entry)

    may_send_again = tries.may_send_again
    monkeypatch.setattr(tries, "may_send_again", credulous)

    assert caught(TWICE, seed=5, under=["request arrives late", "clock steps back"])


def test_without_a_stable_key_the_provider_keeps_more_than_was_paid(monkeypatch, caught):
    def renamed(entry, *tender, **pin):
        key = entry.key if entry.claims == 1 else f"{entry.key}:try{entry.claims}"
        return replace(operation(entry, *tender, **pin), key=key)

    operation = work.operation
    monkeypatch.setattr(work, "operation", renamed)

    assert caught("but the providers kept|the bank paid out", seed=2, under=["reply is lost"])


def test_without_checking_answers_a_short_debit_passes_for_whole(monkeypatch, caught):
    monkeypatch.setattr(replies, "with_terms", lambda answer, **terms: answer)

    assert caught("but the providers kept", seed=1, under=["provider moves less: debit"])


def test_without_the_reservation_refunds_exceed_the_capture(monkeypatch, caught):
    def unreserved(step):
        def forgetting(unit, session, leg, *more):
            step(unit, session, leg, *more)
            leg.amount_refunding = 0

        return forgetting

    monkeypatch.setattr(calls, "refund", unreserved(calls.refund))
    monkeypatch.setattr(refunds, "record", unreserved(refunds.record))

    assert caught(
        "asks for more than there is", seed=18, under=["provider leaves it pending"], payments=30
    )


def test_without_the_merchant_filter_a_stranger_reaches_a_session(monkeypatch, caught):
    def lock_anyones(unit, session_id, *, merchant_id):
        return loading.lock(unit, id=session_id)[0]

    monkeypatch.setattr(loading, "lock_one", lock_anyones)

    assert caught("A stranger got 20", seed=8)


def test_without_the_feed_what_was_never_notified_is_lost(monkeypatch, caught):
    def only_notifications(unit, provider, changes, *, from_feed=False):
        notice(unit, provider, [] if from_feed else changes)

    notice = movements.notice
    monkeypatch.setattr(movements, "notice", only_notifications)

    assert caught("(refund|dispute) .* is not on record", seed=1, under=[REFUNDS, DISPUTES])


def test_without_matching_our_own_refunds_they_are_adopted_too(monkeypatch, caught):
    monkeypatch.setattr(differences.Comparison, "find_own", lambda self, movement: None)

    assert caught("refund .* is not in the books", seed=2, under=[DISPUTES])


def test_without_the_shared_cap_disputed_money_is_refunded(monkeypatch, caught):
    def blind_to_disputes(session, **terms):
        with pytest.MonkeyPatch.context() as blind:
            blind.setattr(Leg, "amount_given_back", property(lambda leg: leg.amount_refunded))
            return preview(session, **terms)

    preview = refunds.preview
    monkeypatch.setattr(refunds, "preview", blind_to_disputes)

    assert caught("offers to refund", seed=1, under=[DISPUTES])
    assert caught(
        "accepted ref.* had gone back",
        seed=6,
        under=[DISPUTES],
        habits=["buy", "refund"],
        payments=40,
    )


def test_if_a_won_dispute_still_counted_an_unpaid_session_would_keep_money(monkeypatch, caught):
    monkeypatch.setattr(Dispute, "amount_withheld", property(lambda dispute: dispute.amount))

    symptom = "pays nothing with .* but its provider kept"
    assert caught(symptom, seed=1, under=[DISPUTES], habits=["buy", "collect slowly", "walk away"])


def test_without_counting_the_excess_an_overpayment_goes_unseen(monkeypatch, caught):
    monkeypatch.setattr(progress, "_count_overpayment", lambda unit, session: None)

    assert caught("shows 0 overpaid, but the books keep -", seed=1, under=[DISPUTES])


def test_without_discrepancies_nobody_hears_of_a_garbled_movement(monkeypatch, caught):
    monkeypatch.setattr(adoption, "_report", lambda *arguments: "")

    assert caught("Nobody was told of", seed=1, under=["provider lists nonsense"])


def test_if_every_settled_intent_were_refundable_a_payout_would_be(monkeypatch, caught):
    monkeypatch.setattr(Intent, "is_refundable", property(lambda intent: intent.settled_at))

    assert caught("was refunded", seed=2, payments=40)


def test_if_a_part_of_a_hold_paid_the_fees_of_all_the_wallets_would_be_off(monkeypatch, caught):
    monkeypatch.setattr(fees, "reprice", lambda hold: None)

    assert caught("should hold", seed=4, seldom=["buy"], payments=40)


def test_if_a_failed_capture_counted_its_other_parts_would_be_kept(monkeypatch, caught):
    def paid_by_any(session, leg):
        ended = [it for it in session.recorded_captures if it.status != "PENDING"]
        return min(leg.amount_taken, sum(it.parts.get(leg.id, 0) for it in ended))

    monkeypatch.setattr(captures, "_paid", paid_by_any)

    habits, under = [*PARCELS, "use two cards"], ["provider declines: capture"]
    assert caught("for captures of", seed=1, under=under, habits=habits, payments=40)


def test_if_a_parcel_were_harmless_to_repeat_it_would_be_charged_twice(monkeypatch, caught):
    def trusting(driver, operation, entry):
        return not operation.final or may_send_again(driver, operation, entry)

    may_send_again = tries.may_send_again
    monkeypatch.setattr(tries, "may_send_again", trusting)

    assert caught(
        rf"capture:.*:n\d {TWICE}",
        seed=2,
        under=["request arrives late"],
        habits=PARCELS,
        payments=30,
    )


def test_if_unused_gift_money_were_forgotten_its_provider_would_keep_it(monkeypatch, caught):
    def forget(unit, session, leg):
        leg.amount_unused = 0

    monkeypatch.setattr(returns, "return_unused", forget)

    assert caught("as paying, but the providers kept", seed=1, habits=PARCELS, payments=30)


def test_without_spreading_a_refund_asks_one_capture_for_too_much(monkeypatch, caught):
    def on_the_latest(unit, shares):
        return [takings.Piece(share, None) for share in shares]

    monkeypatch.setattr(takings, "spread_refund", on_the_latest)

    assert caught("asks for more than there is", seed=1, habits=[*PARCELS, "refund"])


def test_if_a_timeout_moved_a_leg_a_fallback_would_pay_beside_the_first(monkeypatch, caught):
    def impatient(unit, session, leg, entry, result):
        if result.outcome == "unknown":
            entry.first_sent_at = None
        return follow_try(unit, session, leg, entry, result)

    follow_try = fallbacks.follow_try
    monkeypatch.setattr(fallbacks, "follow_try", impatient)

    assert caught(
        "moved to a fallback, though",
        seed=2,
        under=["reply is lost"],
        habits=["buy", "name a fallback"],
    )


def test_without_asking_again_a_page_that_was_paid_late_keeps_the_money(monkeypatch, caught):
    monkeypatch.setattr(late_payments, "follow", lambda *arguments: False)

    habits = ["buy", "use the card page", "cancel at the card page"]
    assert caught("pays nothing with authorize", seed=4, habits=habits, payments=30)


def test_if_no_form_were_checked_an_unseen_total_would_be_charged(monkeypatch, caught):
    def at_the_present_total(session, **form):
        pay(session, **form | {"amount": actions.amount_due(session), "total": session.amount})

    pay = actions.pay
    monkeypatch.setattr(actions, "pay", at_the_present_total)

    habits = ["buy", "collect slowly", "use the checkout"]
    assert caught("a total that was not shown", seed=1, habits=habits, payments=30)


def test_if_store_credit_were_not_counted_the_card_could_be_refunded_too(monkeypatch, caught):
    def uncounted(unit, session, refund, legs):
        before = [leg.amount_refunded for leg in legs]
        succeed_at_once(unit, session, refund, legs)
        for leg, amount in zip(legs, before, strict=True):
            leg.amount_refunded = amount

    succeed_at_once = refunds._succeed_at_once
    monkeypatch.setattr(refunds, "_succeed_at_once", uncounted)

    assert caught("refundable, but the books keep", seed=1, habits=["buy", "refund"])


def test_if_splits_were_not_scaled_a_short_capture_would_pay_them_whole(monkeypatch, caught):
    monkeypatch.setattr(splits, "shrink", lambda session, to: None)

    assert caught("paid its wallets", seed=1, habits=[*PARCELS, "split"])


def test_if_disputes_were_not_followed_wallets_would_keep_their_shares(monkeypatch, caught):
    def refunds_only(session):
        return [it._replace(amount=0) if it.purpose == "dispute" else it for it in causes(session)]

    causes = clawbacks._causes
    monkeypatch.setattr(clawbacks, "_causes", refunds_only)

    assert caught("leaves .* of the shares", seed=1, under=[DISPUTES], habits=["buy", "split"])


def test_if_nothing_were_restored_a_won_dispute_would_cost_the_wallets(monkeypatch, caught):
    def keep(unit, clawback, has_failed):
        clawback.state = clawback.State.RESTORED

    monkeypatch.setattr(clawbacks, "_restore", keep)

    assert caught("acc_.* should hold", seed=2, under=[DISPUTES], habits=["buy", "split"])


def test_if_returns_did_not_follow_a_replacement_a_dead_card_would_get_them(monkeypatch, caught):
    monkeypatch.setattr(card_returns, "_lock_latest", lambda unit, it: unit.lock_one(GiftCard, it))

    assert caught(
        "gft_.* should hold 0", seed=1, habits=["buy", "pay in house", "refund"], payments=30
    )


def test_if_any_pin_would_do_a_stranger_could_spend_a_card(monkeypatch, caught):
    monkeypatch.setattr(pins, "check", lambda *arguments: True)

    assert caught(
        "had the wrong PIN", seed=1, habits=["buy", "pay in house", "mistype a PIN"], payments=30
    )


def test_without_the_cap_a_wallet_would_pass_it(monkeypatch, caught):
    monkeypatch.setattr(payees, "check_cap", lambda *arguments, **options: None)

    assert caught("past its cap", seed=1, seldom=["buy"], payments=40)


def test_if_a_move_took_nothing_the_first_checkout_would_keep_the_card(monkeypatch, caught):
    monkeypatch.setattr(gift_cards, "_take_from", lambda unit, other, leg_ids: None)

    habits = ["buy", "collect slowly", "use the checkout", "start over", "walk away"]
    assert caught("whose card was moved", seed=2, habits=habits, payments=8)


def test_if_an_erasure_passed_over_events_they_would_name_the_shopper(monkeypatch, caught):
    monkeypatch.delitem(rules.RULES, Event)

    assert caught("was erased, but", seed=2, habits=["buy", "ask to be forgotten"], payments=4)
