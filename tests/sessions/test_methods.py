"""Methods with no hold, and saved cards."""

from datetime import timedelta

import pytest
from cryptography.fernet import Fernet
from django.db import connection
from django.utils import timezone

from ops import sweeps
from outbox import dead_letters
from outbox.db import units
from outbox.models import Entry, State
from payments.providers import resolutions
from payments.providers.models import Discrepancy
from tests.support.driving import drain, drain_with_retries
from tests.support.operating import breaches, run
from tests.support.outside import key_of
from tests.support.shop import card, gift

PAGE = {"type": "card"}


def pay_on_page(shop, sandbox, clock, session, token):
    sandbox.books.choose_card(shop.reload(session)["next_action"]["url"], token)
    clock.shift(6)
    drain()
    return shop.reload(session)


def assert_in_order():
    assert breaches() == []
    assert run("reconcile", "--rate", "10000").error == ""
    drain()
    assert not Entry.objects.filter(state=State.DEAD)


def test_a_method_with_no_hold_is_never_captured_and_can_be_refunded(shop, sandbox, clock):
    session = shop.pay(gift(), PAGE)
    drain()
    paid = pay_on_page(shop, sandbox, clock, session, "card_ideal")
    assert (paid["status"], paid["legs"][1]["method"]) == ("COMPLETED", "ideal")
    assert (sandbox.books.taken(), sandbox.books.sent("capture")) == (10000, 0)
    assert_in_order()

    shop.post(f"/v1/sessions/{session['id']}/refunds")
    drain()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("FULLY_REFUNDED", 0)
    assert_in_order()


def test_it_is_offered_only_once_every_other_card_is_held(shop, sandbox, clock):
    session = shop.pay(PAGE, card("card_3ds", amount=4000))
    drain()
    assert sandbox.books.sent("authorize") == 1
    sandbox.books.pass_challenge(shop.reload(session)["next_action"]["url"])
    clock.shift(6)
    drain()
    assert pay_on_page(shop, sandbox, clock, session, "card_ideal")["status"] == "COMPLETED"
    manual = shop.pay(PAGE, capture="manual")
    needs_hold = [
        Entry.objects.get(key=f"authorize:{leg['id']}").payload.get("needs_hold", True)
        for leg in session["legs"] + manual["legs"]
    ]
    assert needs_hold == [False, True, True]


def test_one_that_is_paid_just_after_the_session_ended_is_refunded(shop, sandbox, clock):
    session = shop.pay(gift(), PAGE, expires_in=60)
    drain()
    page = shop.reload(session)["next_action"]["url"]
    clock.shift(61)
    sweeps.sweep(10)
    sandbox.books.choose_card(page, "card_ideal")
    drain()
    ended = shop.reload(session)
    assert (ended["status"], ended["amount_to_return"]) == ("EXPIRED", 0)
    assert (sandbox.books.refunded("card_ideal"), sandbox.books.taken()) == (7000, 0)
    assert "session.return_failed" not in shop.event_types()
    assert_in_order()


@pytest.mark.parametrize("act", ["dispute", "refund"])
def test_what_is_heard_of_a_late_payment_before_it_is_known_counts(shop, sandbox, hear, clock, act):
    session = shop.pay(PAGE)
    drain()
    page = shop.reload(session)["next_action"]["url"]
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    later = timezone.now() + timedelta(hours=1)
    Entry.objects.filter(action="RELEASE_HOLD").update(due_at=later, not_before=later)
    sandbox.books.choose_card(page, "card_ideal")
    getattr(sandbox.books.outside, act)(key_of(session), 4000)
    hear(session)

    clock.shift(3600)
    drain()
    ended = shop.reload(session)
    assert (ended["amount_to_return"], ended["amount_overpaid"]) == (0, 0)
    assert ended["legs"][0]["failure_code"] is None
    assert sandbox.books.refunded() == (6000 if act == "dispute" else 10000)
    assert not Discrepancy.objects.exists()
    assert_in_order()


def test_a_dispute_of_a_late_payment_counts_although_nobody_told_of_it(shop, sandbox):
    session = shop.pay(PAGE)
    drain()
    page = shop.reload(session)["next_action"]["url"]
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    sandbox.books.choose_card(page, "card_ideal")
    sandbox.books.outside.dispute(key_of(session), 4000)
    drain()
    assert (sandbox.books.refunded(), shop.reload(session)["amount_disputed"]) == (6000, 4000)


def test_a_dispute_counts_even_if_it_is_heard_while_the_release_stands_refused(shop, sandbox, hear):
    session = shop.pay(PAGE)
    drain()
    page = shop.reload(session)["next_action"]["url"]
    sandbox.books.decline_next("release")
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    sandbox.books.choose_card(page, "card_ideal")
    sandbox.books.outside.dispute(key_of(session), 4000)
    hear(session)

    with units.begin("staff") as unit:
        dead_letters.replay(unit, Entry.objects.get(state=State.DEAD).key, reason="Try again")
    drain()
    assert (sandbox.books.refunded(), shop.reload(session)["amount_disputed"]) == (6000, 4000)
    assert not Discrepancy.objects.filter(closed_at=None).exists()
    assert_in_order()


def test_one_that_support_enters_by_hand_is_refunded_and_not_released(shop, sandbox, clock):
    sandbox.faults.add("drop_after", on="authorize")
    sandbox.faults.add("error", on="look_up", times=100)
    session = shop.pay(card("card_ideal"))
    drain_with_retries(clock)
    sandbox.faults.clear()
    key = Entry.objects.get(state=State.DEAD).key
    proof = {"reference": sandbox.books.find(key).reference, "reason": "Phoned"}
    with units.begin("staff:test") as unit:
        resolutions.resolve(unit, key, succeeded=True, captured=True, **proof)
    drain()
    assert (shop.reload(session)["amount_to_return"], sandbox.books.taken()) == (0, 0)
    assert_in_order()


def test_one_that_comes_unasked_is_recorded_as_taken(shop, sandbox):
    failed = shop.pay(card("card_ideal", amount=4000), card("card_decline"))
    manual = shop.pay(card("card_bancontact"), capture="manual")
    drain()
    assert [shop.reload(s)["status"] for s in (failed, manual)] == ["FAILED", "COMPLETED"]
    assert (sandbox.books.taken("card_ideal"), sandbox.books.taken()) == (0, 10000)
    assert_in_order()


def test_a_manual_capture_spends_it_first_and_gives_back_the_rest(shop, sandbox):
    session = shop.pay(card("card_ok", amount=6000), card("card_ideal"), capture="manual")
    drain()
    shop.post(f"/v1/sessions/{session['id']}/capture", {"amount": 2500})
    drain()
    assert shop.reload(session)["amount_captured"] == 2500
    books = sandbox.books
    assert (books.taken("card_ideal"), books.taken(), books.held()) == (2500, 2500, 0)
    assert_in_order()


def test_what_happens_to_it_at_the_provider_is_recorded(shop, sandbox, hear):
    session = shop.pay(card("card_ideal"))
    drain()
    reference = shop.reload(session)["legs"][0]["provider_reference"]
    sandbox.books.outside.refund(reference, 2000)
    assert hear(session)["amount_refunded"] == 2000
    assert_in_order()


def test_a_saved_card_pays_later_and_its_token_is_never_stored_in_the_clear(shop, settings):
    saved, unsaved = shop.pay(card(save=True)), shop.pay(card())
    drain()
    assert shop.reload(unsaved)["legs"][0]["saved_token"] is None
    settings.ENCRYPTION_KEYS = [Fernet.generate_key().decode(), *settings.ENCRYPTION_KEYS]
    assert run("reencrypt").error == ""
    settings.ENCRYPTION_KEYS = settings.ENCRYPTION_KEYS[:1]
    (leg,) = shop.reload(saved)["legs"]
    assert (leg["method"], leg["brand"]) == ("card", "visa")

    later = shop.pay(card(leg["saved_token"], off_session=True))
    drain()
    assert shop.reload(later)["status"] == "COMPLETED"
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(
                f'SELECT FROM "{table}" t WHERE strpos(t::text, %s) > 0', [leg["saved_token"]]
            )
            assert cursor.rowcount == 0, table


def test_an_absent_shoppers_bank_wants_3d_secure(shop, sandbox, monkeypatch):
    declined = shop.pay(card("card_3ds", off_session=True))
    drain()
    # An older connector knows nothing of `off_session`, and opens a challenge.
    perform = sandbox.books.perform
    monkeypatch.setattr(sandbox.books, "perform", lambda b: perform({**b, "off_session": False}))
    challenged = shop.pay(card("card_3ds", off_session=True))
    drain()
    for session in map(shop.reload, (declined, challenged)):
        assert (session["status"], session["failure_code"]) == ("FAILED", "authentication_required")
    assert sandbox.books.sent("release") == 1
    assert "session.action_required" not in shop.event_types()


def test_saving_is_refused_where_it_cannot_work(shop):
    for leg, field in [(gift(save=True), "save"), ({**PAGE, "off_session": True}, "token")]:
        body = {"amount": 100, "currency": "EUR", "legs": [leg]}
        assert f"legs.0.{field}" in shop.request("POST", "/v1/sessions", body).json()["errors"]
