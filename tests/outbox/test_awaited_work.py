"""While a shopper waits, an outage at the provider is over within seconds of its end."""

from datetime import timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from outbox import entries
from outbox.db import units
from outbox.handlers import Result, Verdict
from outbox.models import Entry, RestoredSubject, State
from outbox.worker import calling, recording
from payments.providers.contract import Unknown
from payments.providers.drivers.connector import Connector
from tests.support.driving import claim, drain
from tests.support.shop import card, gift


def waiting():
    return Entry.objects.get(state=State.LIVE)


def gap():
    return (waiting().due_at - timezone.now()).total_seconds()


def outage(sandbox, clock, *, on):
    """Lasts ten minutes, and returns the longest wait for a next try."""
    sandbox.faults.add("error", on=on, times=99)
    gaps = []
    for _ in range(5):
        drain()
        gaps.append(gap())
        clock.shift(120)
    sandbox.faults.clear()
    return max(gaps)


@pytest.mark.parametrize("call", ["balance", "debit", "authorize", "capture"])
def test_each_step_of_a_payment_is_tried_often_and_keeps_its_retries(shop, sandbox, clock, call):
    session = shop.pay(gift(), card())
    assert outage(sandbox, clock, on=call) < 10
    assert (waiting().failures, waiting().failing_since is not None) == (1, True)

    drain()
    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("COMPLETED", 10000)
    assert not Entry.objects.exclude(failing_since=None).exists()


def test_so_is_the_look_up_after_a_challenge(shop, sandbox, clock, client):
    shop.pay(card("card_3ds"))
    drain()
    (authorization,) = sandbox.books.operations("authorize")
    sandbox.books.pass_challenge(authorization.key)
    client.get(authorization.order.return_url)
    assert outage(sandbox, clock, on="look_up") < 10


def test_a_challenge_that_is_still_open_is_asked_about_less_and_less(shop, clock):
    shop.pay(card("card_3ds"))
    drain()
    clock.shift(600)
    drain()
    assert gap() > 200


@pytest.mark.parametrize("going_on", [True, False])
def test_an_undo_is_hurried_only_while_its_session_goes_on(shop, sandbox, clock, going_on):
    session = shop.session(gift())
    drain()
    if going_on:
        shop.ok("DELETE", f"/v1/sessions/{session['id']}/legs/{session['legs'][0]['id']}")
    else:
        shop.post(f"/v1/sessions/{session['id']}/cancel")
    assert (outage(sandbox, clock, on="cancel") < 10) == going_on


def test_a_merchants_capture_follows_the_schedule(shop, sandbox, clock):
    session = shop.pay(card(), capture="manual")
    drain()
    shop.post(f"/v1/sessions/{session['id']}/capture")
    assert outage(sandbox, clock, on="capture") > 200


def test_past_the_deadline_the_schedule_takes_over(shop, sandbox, clock):
    shop.pay(card(), expires_in=60)
    assert outage(sandbox, clock, on="authorize") > 200


def test_retry_after_comes_first(shop):
    shop.pay(card())
    with patch.object(Connector, "send", side_effect=Unknown("429", retry_after=90, sent=False)):
        drain()
    assert gap() > 80


@pytest.mark.parametrize(
    ("sent", "restored", "look_ups"), [(False, False, 0), (True, False, 1), (False, True, 2)]
)
def test_only_what_may_have_left_is_looked_up(shop, clock, sent, restored, look_ups):
    session = shop.pay(gift("gift_10000", amount=10000))
    if restored:
        RestoredSubject.objects.create(subject=session["id"], since=timezone.now())
    with patch.object(Connector, "look_up", autospec=True, side_effect=Connector.look_up) as asked:
        with patch.object(Connector, "send", side_effect=Unknown("Refused.", sent=sent)):
            drain()
        clock.shift(2)
        drain()

    assert (shop.reload(session)["status"], asked.call_count) == ("COMPLETED", look_ups)


def test_nothing_is_called_while_recovery_is_looking(shop, sandbox, clock):
    session = shop.pay(gift(), card())
    stage = RestoredSubject.Stage
    RestoredSubject.objects.create(
        subject=session["id"], since=timezone.now(), stage=stage.CHECKING
    )
    with units.begin("test") as unit:
        entries.hint(unit, subject=session["id"])
    drain()
    assert (waiting().failures, waiting().tries.count(), waiting().first_sent_at) == (0, 0, None)

    RestoredSubject.objects.update(stage=stage.CLEARED)
    clock.shift(timedelta(seconds=10))
    drain()
    assert shop.reload(session)["status"] == "COMPLETED"


def test_the_time_that_a_provider_hung_counts_towards_the_gap(shop, clock):
    shop.pay(card())
    for _ in range(3):
        (claimed,) = claim()
        clock.shift(20)
        recording.record([calling.Report(claimed, Result(Verdict.RETRY, "unknown"), seconds=20)])
        assert gap() <= 0
    assert timezone.now() - waiting().failing_since >= timedelta(seconds=60)
