"""Replies get lost, commits fail and workers stall. Money still moves at most once."""

import socket
from datetime import timedelta
from unittest.mock import patch

import pytest

from outbox import dead_letters
from outbox.db import units
from outbox.dead_letters import NotApplicable
from outbox.models import Entry, Intervention, State, Try
from outbox.worker import calling, recording
from payments.providers import resolutions
from payments.sessions import progress
from tests.support.driving import claim, drain, drain_with_retries, race
from tests.support.shop import card, gift


def support(action, key, **details):
    with units.begin("staff:test") as unit:
        return action(unit, key, reason="A test", **details)


@pytest.fixture
def keyless_shop(bare_shop, sandbox):
    """Its provider does again whatever it is sent again."""
    sandbox.books.deduplicate = False
    for name, kind in (("gifts", "gift_card"), ("cards", "card")):
        bare_shop.add_provider(name, kind, {**sandbox.settings, "key_lifetime_seconds": 0})
    return bare_shop


@pytest.mark.parametrize("operation", ["debit", "authorize", "capture"])
@pytest.mark.parametrize("fault", ["error", "drop_before", "error_after", "garbage", "drop_after"])
def test_a_lost_reply_at_any_step_ends_in_one_payment(shop, sandbox, clock, operation, fault):
    sandbox.faults.add(fault, on=operation)
    session = shop.pay(gift(), card())
    drain_with_retries(clock)

    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("COMPLETED", 10000)
    assert sandbox.books.sent(operation) == (2 if fault in ("error", "drop_before") else 1)


def test_no_other_card_is_taken_while_an_authorization_is_in_doubt(shop, sandbox, clock):
    sandbox.faults.add("drop_after", on="authorize")
    session = shop.pay(card("card_ok_first"), max_attempts=3)
    drain()

    another = card("card_ok_second", amount=10000)
    assert shop.refused("POST", f"/v1/sessions/{session['id']}/legs", another)[1] == "invalid_state"
    shop.post(f"/v1/sessions/{session['id']}/cancel")
    shop.pay(another)
    drain_with_retries(clock)
    assert (sandbox.books.taken(), sandbox.books.held()) == (10000, 0)
    assert sandbox.books.taken("card_ok_first") == 0


def test_the_retry_after_a_failed_commit_finds_the_success(keyless_shop, sandbox, clock):
    session = keyless_shop.pay(gift("gift_10000", amount=10000))
    with patch.object(progress, "advance", side_effect=RuntimeError):
        drain()
    assert keyless_shop.reload(session)["legs"][0]["status"] == "PENDING"
    drain_with_retries(clock)

    assert keyless_shop.reload(session)["status"] == "COMPLETED"
    assert sandbox.books.sent("debit") == 1
    assert [each.outcome for each in Try.objects.order_by("id")] == ["error", "succeeded"]


def test_one_answer_that_cannot_be_recorded_holds_back_no_other(shop):
    sessions = [shop.pay(gift(f"gift_10000_{n}", amount=10000)) for n in range(3)]
    advance = progress.advance

    def fail_on_the_second(unit, session):
        advance(unit, session)
        assert session.id != sessions[1]["id"]

    with patch.object(progress, "advance", side_effect=fail_on_the_second):
        recording.record([calling.call(claimed) for claimed in claim()])

    assert [shop.reload(s)["status"] for s in sessions] == ["COMPLETED", "PROCESSING", "COMPLETED"]
    assert shop.event_types() == ["session.completed"] * 2


def test_a_return_a_notification_and_a_poll_together_make_one_capture(shop, sandbox, clock, client):
    session = shop.pay(card("card_3ds"))
    drain()
    (authorization,) = sandbox.books.operations("authorize")
    sandbox.books.pass_challenge(authorization.key)
    clock.shift(10)
    secret = {"Authorization": f"Bearer {sandbox.secret}"}
    hint = {"key": authorization.key}

    race(
        lambda: (client.get(authorization.order.return_url), drain()),
        lambda: (
            client.post(authorization.order.notify_url, hint, "application/json", headers=secret),
            drain(),
        ),
        drain,
    )
    drain()

    assert (shop.reload(session)["status"], sandbox.books.sent("capture")) == ("COMPLETED", 1)
    assert shop.event_types() == ["session.action_required", "session.completed"]


def test_a_worker_that_wakes_after_its_lease_changes_nothing(shop, sandbox, clock):
    session = shop.pay(gift(), card())
    (sleeper,) = claim()
    stale = calling.call(sleeper)
    clock.shift(61)
    drain()
    before = shop.reload(session), list(Entry.objects.order_by("key").values()), Try.objects.count()

    recording.record([stale])

    after = shop.reload(session), list(Entry.objects.order_by("key").values()), Try.objects.count()
    assert after == before
    assert (before[0]["status"], sandbox.books.taken()) == ("COMPLETED", 10000)
    assert Try.objects.filter(outcome="lost").count() == 1


def test_without_keys_an_absent_operation_waits_for_support_and_a_day(keyless_shop, sandbox, clock):
    sandbox.faults.add("drop_before", on="debit")
    keyless_shop.pay(gift("gift_10000", amount=10000), expires_in=5 * 86400)
    drain_with_retries(clock)
    entry = Entry.objects.get()
    assert (entry.state, entry.cause) == (State.DEAD, "in_doubt")

    support(dead_letters.replay, entry.key)
    drain()
    assert (Entry.objects.get().state, sandbox.books.sent("debit")) == (State.DEAD, 1)

    clock.shift(timedelta(days=1))
    support(dead_letters.replay, entry.key)
    drain()
    assert sandbox.books.taken() == 10000


def test_support_cannot_say_for_a_day_that_it_never_arrived(keyless_shop, sandbox, clock):
    sandbox.faults.add("drop_before", on="debit")
    session = keyless_shop.pay(gift("gift_10000", amount=10000), expires_in=5 * 86400)
    drain_with_retries(clock)
    key = Entry.objects.get().key
    with pytest.raises(NotApplicable, match="may still arrive"):
        support(resolutions.resolve, key, succeeded=False, reference="")

    clock.shift(timedelta(days=1))
    support(resolutions.resolve, key, succeeded=False, reference="")
    assert keyless_shop.reload(session)["status"] == "FAILED"


def test_nothing_is_sent_again_once_its_key_may_have_been_forgotten(shop, sandbox, clock):
    sandbox.faults.add("drop_before", on="debit")
    shop.pay(gift(amount=3000), card(), expires_in=5 * 86400)
    drain()
    clock.shift(timedelta(hours=19))
    drain()

    assert (Entry.objects.get().cause, sandbox.books.sent("debit")) == ("in_doubt", 1)


def test_a_debit_that_never_left_is_withdrawn_by_a_cancel(bare_shop):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        bare_shop.add_provider("gifts", "gift_card", {"base_url": url, "secret": "s"})
        session = bare_shop.pay(gift(amount=10000))
        drain()

    assert bare_shop.post(f"/v1/sessions/{session['id']}/cancel")["amount_to_return"] == 0
    assert Entry.objects.get().state == State.WITHDRAWN


@pytest.fixture
def silent_debit(shop, sandbox, clock):
    """The provider took the money, and then never answered again. The session has expired."""
    sandbox.faults.add("drop_after", on="debit")
    sandbox.faults.add("error", on="look_up", times=100)
    session = shop.pay(gift(amount=3000), card())
    drain_with_retries(clock)
    sandbox.faults.clear()
    entry = Entry.objects.get(state=State.DEAD, cause="exhausted")
    assert entry.failures == 10
    assert shop.reload(session)["amount_to_return"] == sandbox.books.taken() == 3000
    return entry.key


@pytest.mark.parametrize("action", [dead_letters.replay, dead_letters.check])
def test_support_has_a_dead_letter_looked_up(sandbox, silent_debit, action):
    support(action, silent_debit)
    drain()

    assert (sandbox.books.taken(), sandbox.books.sent("debit")) == (0, 1)
    assert Intervention.objects.get().actor == "staff:test"
    with pytest.raises(NotApplicable, match="no longer a dead letter"):
        support(action, silent_debit)


def test_support_enters_the_providers_word(sandbox, silent_debit):
    reference = sandbox.books.find(silent_debit).reference
    support(resolutions.resolve, silent_debit, succeeded=True, reference=reference)
    drain()

    assert sandbox.books.taken() == 0


def test_work_in_doubt_can_be_neither_discarded_nor_repaid(silent_debit):
    with pytest.raises(NotApplicable, match="moves money"):
        support(dead_letters.discard, silent_debit)
    with pytest.raises(NotApplicable, match="returned twice"):
        support(resolutions.repay, silent_debit, reference="cash")
    assert not Intervention.objects.exists()


@pytest.mark.parametrize(
    ("secret", "body", "status", "taken"),
    [
        (None, None, 200, 0),
        ("wrong", None, 400, 3000),
        (None, "{", 400, 3000),
        (None, {"key": 7}, 400, 3000),
        (None, {"key": "debit:\0unknown"}, 200, 3000),
    ],
)
def test_only_a_true_notification_wakes_a_dead_letter(
    shop, sandbox, client, silent_debit, secret, body, status, taken
):
    answer = client.post(
        shop.providers["gifts"].notify_url,
        body or {"key": silent_debit},
        "application/json",
        headers={"Authorization": f"Bearer {secret or sandbox.secret}"},
    )
    drain()

    assert (answer.status_code, sandbox.books.taken()) == (status, taken)


def test_a_pending_operation_uses_no_retries_but_is_given_up_in_the_end(shop, sandbox, clock):
    shop.pay(card("card_pending"))
    drain_with_retries(clock)

    entry = Entry.objects.get()
    assert (entry.cause, entry.failures, sandbox.books.sent("authorize")) == ("overdue", 0, 1)
    assert timedelta(days=7) < entry.ended_at - entry.created_at < timedelta(days=8)
