"""What happens at the provider races what Paykeel does, and the provider's books judge the end."""

import threading
from contextlib import nullcontext, suppress
from datetime import timedelta
from itertools import permutations

import pytest
from django.db import IntegrityError, ProgrammingError, connection

from outbox import entries
from outbox.db import rows
from outbox.models import Entry, State
from outbox.worker import calling, recording
from payments.providers import feeds
from payments.providers.models import Discrepancy
from payments.sandbox.records import Operation
from payments.sessions import expiry, progress
from payments.sessions.models import Session
from payments.sessions.outside import comparison
from payments.sessions.outside.differences import Difference, Kind
from tests.simulation.test_locks import with_and_without
from tests.support.commands import eventually
from tests.support.database import someone_waits_for_a_lock
from tests.support.driving import claim, drain, drain_with_retries, meet_at, race
from tests.support.operating import breaches, run
from tests.support.outside import follow_feeds, key_of, notify
from tests.support.shop import card, gift


@pytest.fixture
def paid(shop):
    session = shop.pay(card())
    drain()
    return session


@pytest.fixture
def held(shop):
    session = shop.pay(gift(), card(), capture="manual")
    drain()
    return session


def ask(shop, session, action, body=None):
    return shop.request("POST", f"/v1/sessions/{session['id']}/{action}", body).status_code


def refunds_of(shop):
    listed = shop.get("/v1/refunds")["results"]
    return sorted(
        (it["origin"], it["status"], it["parts"][0]["provider_reference"]) for it in listed
    )


def read_but_not_recorded(shop, sandbox, session):
    notify(shop.providers["cards"], sandbox, key_of(session))
    (report,) = [calling.call(claimed) for claimed in claim()]
    return report


def record(report):
    while recording.record([report]):  # It is handed back while its session is locked.
        pass


def without_the_session_lock(monkeypatch):
    def select_unlocked(model, *, lock=False, **where):
        return select(model, lock=lock and model is not Session, **where)

    select = rows.select
    monkeypatch.setattr(rows, "select", select_unlocked)


# Our refund's reply is lost, while an outside refund of the same amount is made.


@pytest.fixture
def keyless(monkeypatch):
    """The sandbox lists no keys, so only a reference can tell whose a refund is."""
    listed = Operation.as_movement
    monkeypatch.setattr(Operation, "as_movement", lambda *args: listed(*args) | {"key": None})


def lose_our_refund_beside_theirs(shop, sandbox, paid, clock, fault):
    sandbox.faults.add(fault, on="refund")
    sandbox.faults.add("error", on="look_up", times=1000)
    ask(shop, paid, "refunds", {"amount": 3000})
    drain()
    sandbox.books.outside.refund(key_of(paid), 3000)
    notify(shop.providers["cards"], sandbox, key_of(paid))
    drain()
    sandbox.faults.clear()
    drain_with_retries(clock)
    made = sandbox.books.operations("refund")
    assert sandbox.books.refunded() == 6000
    return sorted(
        ("provider" if it.outside else "merchant", "SUCCEEDED", it.reference) for it in made
    )


@pytest.mark.parametrize("fault", ["drop_after", "drop_before"])
@pytest.mark.parametrize("has_keys", [True, False])
def test_a_lost_refund_and_its_outside_twin_are_two(
    shop, sandbox, paid, clock, request, fault, has_keys
):
    if not has_keys:
        request.getfixturevalue("keyless")
    made = lose_our_refund_beside_theirs(shop, sandbox, paid, clock, fault)

    assert refunds_of(shop) == made
    assert (shop.reload(paid)["amount_refunded"], breaches()) == (6000, [])


def test_without_waiting_for_our_answer_they_are_three(
    shop, sandbox, paid, clock, keyless, monkeypatch
):
    monkeypatch.setattr(comparison, "_has_left", lambda entry: False)
    lose_our_refund_beside_theirs(shop, sandbox, paid, clock, "drop_after")

    assert shop.reload(paid)["amount_refunded"] == 9000
    assert breaches()


# A notification, the feed and `reconcile` report one refund.


@pytest.fixture
def reporters(shop, sandbox, paid, clock):
    sandbox.books.outside.refund(key_of(paid), 3000)
    clock.shift(timedelta(minutes=10))
    return {
        "notification": lambda: notify(shop.providers["cards"], sandbox, key_of(paid)),
        "feed": lambda: feeds.sweep(100),
        "reconcile": lambda: run("reconcile", "--rate", "10000"),
    }


def assert_adopted_once(shop, sandbox, paid):
    (made,) = sandbox.books.operations("refund")
    assert refunds_of(shop) == [("provider", "SUCCEEDED", made.reference)]
    assert (shop.reload(paid)["amount_refunded"], breaches()) == (3000, [])
    assert shop.event_types().count("refund.succeeded") == 1


@pytest.mark.parametrize(
    "order", [*permutations(["notification", "feed", "reconcile"])], ids="-".join
)
def test_each_reporter_is_enough_and_the_others_add_nothing(shop, sandbox, paid, reporters, order):
    for name in order:
        reporters[name]()
        drain()
        assert_adopted_once(shop, sandbox, paid)


def test_all_three_at_once_with_a_worker_each(shop, sandbox, paid, reporters):
    race(*[lambda report=report: (report(), drain()) for report in reporters.values()])
    drain()
    assert_adopted_once(shop, sandbox, paid)


@with_and_without
def test_only_the_session_lock_lets_two_reports_share_one_read(
    shop, sandbox, paid, reporters, monkeypatch, locked
):
    def report():
        with suppress(IntegrityError):
            reporters["notification"]()
            return True
        return False

    with monkeypatch.context() as racing:
        if not locked:
            without_the_session_lock(racing)
        meet_at(racing, entries, "enqueue", before=True, locked=locked)
        assert sorted(race(report, report)) == [locked, True]
    drain()
    assert_adopted_once(shop, sandbox, paid)


@pytest.mark.parametrize("unique", [True, False])
def test_if_the_comparison_forgot_a_refund_its_unique_reference_would_stop_a_second(
    shop, sandbox, paid, reporters, monkeypatch, unique
):
    def forgetful(self, movement, part):
        yield Difference(Kind.NEW, movement, "")

    reporters["notification"]()
    drain()
    monkeypatch.setattr(comparison._Comparison, "_compare_adopted", forgetful)
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_get_indexdef('part_adopted_once'::regclass)")
        (index,) = cursor.fetchone()
        try:
            if not unique:
                cursor.execute("DROP INDEX part_adopted_once")
            reporters["notification"]()
            drain()
            assert shop.reload(paid)["amount_refunded"] == (3000 if unique else 6000)
        finally:
            if not unique:
                cursor.execute(f"TRUNCATE payment_sessions_refundpart; {index}")


# An outside capture races our capture, our cancel and the deadline.


def ending(shop, sandbox, session, clock):
    drain()
    follow_feeds(clock)
    assert (breaches(), sandbox.books.held()) == ([], 0)
    assert not Entry.objects.filter(state=State.DEAD).exists()
    assert not Discrepancy.objects.filter(closed_at=None).exists()
    session = shop.reload(session)
    assert session["amount_to_return"] == 0
    return session["status"], session["amount_captured"], sandbox.books.taken()


@pytest.fixture
def rivals(shop, held, clock):
    def deadline():
        clock.shift(timedelta(days=6, hours=23, minutes=30))  # The hold itself has yet to lapse.
        expiry.sweep(10)

    return {
        "capture": lambda: ask(shop, held, "capture"),
        "cancel": lambda: ask(shop, held, "cancel"),
        "deadline": deadline,
    }


UNPAID = {"cancel": ("CANCELED", 0, 0), "deadline": ("EXPIRED", 0, 0)}


@pytest.mark.parametrize("rival", ["capture", "cancel", "deadline"])
@pytest.mark.parametrize("notified", [True, False])
def test_an_outside_capture_just_before_our_call_arrives(
    shop, sandbox, held, clock, rivals, rival, notified
):
    def staff():
        in_flight.wait()
        sandbox.books.outside.capture(key_of(held), 5000)
        if notified:
            notify(shop.providers["cards"], sandbox, key_of(held))
            drain()
        in_flight.release()

    rivals[rival]()
    in_flight = sandbox.faults.add("block", on="capture" if rival == "capture" else "release")
    race(drain, staff)

    assert ending(shop, sandbox, held, clock) == UNPAID.get(rival, ("COMPLETED", 8000, 8000))


@pytest.mark.parametrize("rival", ["capture", "cancel", "deadline"])
def test_its_adoption_races_them(shop, sandbox, held, clock, rivals, rival):
    sandbox.books.outside.capture(key_of(held))
    report = read_but_not_recorded(shop, sandbox, held)
    race(rivals[rival], lambda: record(report))
    expiry.sweep(10)

    assert ending(shop, sandbox, held, clock) in [UNPAID.get(rival), ("COMPLETED", 10000, 10000)]


@with_and_without
def test_only_the_session_lock_keeps_a_cancel_from_overwriting_an_adopted_capture(
    shop, sandbox, held, clock, monkeypatch, locked
):
    sandbox.books.outside.capture(key_of(held))
    report = read_but_not_recorded(shop, sandbox, held)
    has_read, recorded, stop = threading.Event(), threading.Event(), progress.stop

    def stop_late(*arguments, **options):
        has_read.set()
        eventually(lambda: recorded.is_set() or (locked and someone_waits_for_a_lock()))
        stop(*arguments, **options)

    def adopt():
        has_read.wait(10)
        record(report)
        recorded.set()

    # Without the lock the cancel acts on what it read, and only the database's guard stops it.
    refused = pytest.raises(ProgrammingError, match="from COMPLETED to CANCELED")
    with monkeypatch.context() as racing, nullcontext() if locked else refused:
        if not locked:
            without_the_session_lock(racing)
        racing.setattr(progress, "stop", stop_late)
        race(lambda: ask(shop, held, "cancel"), adopt)

    paid = ("COMPLETED", 10000, 10000)
    assert ending(shop, sandbox, held, clock) == (UNPAID["cancel"] if locked else paid)


def test_if_its_refund_is_refused_support_sees_what_is_owed(shop, sandbox):
    held = shop.pay(gift(), card("card_refund_declined"), capture="manual")
    drain()
    ask(shop, held, "cancel")
    sandbox.books.outside.capture(key_of(held), 5000)
    drain()

    assert shop.reload(held)["amount_to_return"] == sandbox.books.taken() == 5000
    assert Entry.objects.get(state=State.DEAD).payload["amount"] == 5000
    assert breaches() == []


# A dispute opens while our refund is in flight, and another after a full refund.


@pytest.mark.parametrize("when", ["block", "block_after"])
def test_the_excess_of_disputes_over_refunds_shows_as_overpaid(shop, sandbox, paid, hear, when):
    def bank():
        in_flight.wait()
        sandbox.books.outside.dispute(key_of(paid), 4000)
        during = hear(paid)
        in_flight.release()
        return during

    in_flight = sandbox.faults.add(when, on="refund")
    ask(shop, paid, "refunds")
    _, during = race(drain, bank)
    drain()
    assert (during["amount_disputed"], during["amount_refundable"]) == (4000, 0)
    assert shop.reload(paid)["amount_overpaid"] == 4000

    sandbox.books.outside.dispute(key_of(paid), 11000)
    session = hear(paid)
    assert session["amount_overpaid"] == sandbox.books.disputed() - sandbox.books.taken() == 15000
    assert shop.event_types().count("session.overpaid") == 2


@with_and_without
def test_only_the_session_lock_adds_up_two_legs_disputes_that_are_recorded_together(
    shop, sandbox, monkeypatch, locked
):
    paid = shop.pay(gift(), card())
    drain()
    for leg, name in enumerate(["gifts", "cards"]):
        sandbox.books.outside.dispute(key_of(paid, leg), 7000)
        notify(shop.providers[name], sandbox, key_of(paid, leg))
    reports = [calling.call(claimed) for claimed in claim()]
    with monkeypatch.context() as racing:
        if not locked:
            without_the_session_lock(racing)
        meet_at(racing, progress, "advance", before=True, locked=locked)
        race(*[lambda report=report: record(report) for report in reports])

    assert shop.reload(paid)["amount_overpaid"] == (4000 if locked else 0)
    assert bool(breaches()) is not locked
