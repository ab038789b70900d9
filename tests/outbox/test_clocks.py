"""Clocks step, and hosts disagree. Money still moves at most once."""

from datetime import timedelta

import pytest
from django.utils import timezone

from outbox import dead_letters, entries
from outbox.clock import check, max_age, min_age, watching
from outbox.db import units
from outbox.models import Cause, Entry
from payments.providers.contract import Operation, Type
from payments.providers.drivers import refusals
from tests.support.driving import drain
from tests.support.shop import gift

HOUR = 3600


@pytest.fixture
def lost_debit(bare_shop, sandbox, clock):
    """A debit with no answer, of which its provider shows no trace yet."""

    def lose(*, key_lifetime, times=1):
        terms = {**sandbox.settings, "key_lifetime_seconds": key_lifetime}
        bare_shop.add_provider("gifts", "gift_card", terms)
        sandbox.faults.add("error", on="debit", times=times)
        bare_shop.pay(gift("gift_10000", amount=10000), expires_in=5 * 24 * HOUR)
        drain()
        return Entry.objects.get().key

    return lose


def try_now(key):
    with units.begin("test") as unit:
        entries.hint(unit, key=key)
    drain()
    return Entry.objects.get(key=key)


@pytest.mark.parametrize(("key_lifetime", "back"), [(0, 2), (0, 48 * HOUR), (HOUR, HOUR)])
def test_a_clock_set_back_gives_no_key_a_longer_life(lost_debit, clock, key_lifetime, back):
    key = lost_debit(key_lifetime=key_lifetime)
    clock.shift(-back)
    entry = try_now(key)

    assert (entry.cause, entry.tries.filter(sent=True).count()) == (Cause.IN_DOUBT, 1)


def test_a_host_that_is_a_little_behind_still_sends_again_under_a_live_key(
    lost_debit, sandbox, clock
):
    key = lost_debit(key_lifetime=HOUR)
    clock.shift(-30)
    assert (try_now(key).outcome, sandbox.books.taken()) == ("succeeded", 10000)


def replay_two_days_on(key, clock):
    try_now(key)
    clock.shift(48 * HOUR)
    with units.begin("staff:test") as unit:
        dead_letters.replay(unit, key, reason="A day has passed")


def test_a_replay_permits_one_send_even_on_a_host_that_is_behind(lost_debit, clock):
    key = lost_debit(key_lifetime=0, times=3)
    replay_two_days_on(key, clock)
    clock.shift(-23.5 * HOUR)
    try_now(key)
    clock.shift(23.5 * HOUR)
    entry = try_now(key)

    assert (entry.cause, entry.tries.filter(sent=True).count()) == (Cause.IN_DOUBT, 2)


def test_a_replay_from_a_host_that_is_days_ahead_sends_nothing(lost_debit, clock):
    key = lost_debit(key_lifetime=0)
    replay_two_days_on(key, clock)
    clock.shift(-48 * HOUR)  # The worker's own clock is right.
    entry = try_now(key)

    assert (entry.cause, entry.tries.filter(sent=True).count()) == (Cause.IN_DOUBT, 1)


def test_a_worker_that_saw_the_clock_jump_does_not_count_it_as_the_day(lost_debit, clock):
    key = lost_debit(key_lifetime=0)
    with watching():
        replay_two_days_on(key, clock)
        entry = try_now(key)

    assert (entry.cause, entry.tries.filter(sent=True).count()) == (Cause.IN_DOUBT, 1)


def test_a_worker_that_saw_the_clock_set_back_knows_a_keys_true_age(lost_debit, clock):
    key = lost_debit(key_lifetime=HOUR)
    clock.shift(2 * HOUR)
    with watching():
        clock.shift(-2 * HOUR)
        entry = try_now(key)

    assert (entry.cause, entry.tries.filter(sent=True).count()) == (Cause.IN_DOUBT, 1)


def test_a_jump_forward_does_not_settle_a_request_that_is_still_on_its_way(clock):
    now = timezone.now()
    sent = Operation(
        key="k", type=Type.DEBIT, amount=1, currency="EUR", created_at=now, last_sent_at=now
    )
    with watching():
        clock.shift(HOUR)
        assert refusals.is_settling(sent)


def test_a_step_does_not_count_against_what_came_after_it(clock):
    with watching():
        clock.shift(HOUR)
        check()
        later = timezone.now()
        assert timedelta(0) <= min_age(later) <= max_age(later) < timedelta(minutes=1)


def test_a_jump_forward_counts_even_after_a_step_back(clock):
    with watching():
        before = timezone.now()
        clock.shift(-HOUR)
        check()
        clock.shift(2 * HOUR)
        assert min_age(before) < timedelta(minutes=1)
