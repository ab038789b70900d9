"""The outbox alone, with a handler that knows nothing of money."""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from datetime import timedelta
from functools import partial
from unittest.mock import patch

import pytest
import time_machine
from django.db import IntegrityError, OperationalError, connection
from django.utils import timezone

from outbox import dead_letters, entries, handlers
from outbox.db import units
from outbox.handlers import Result, Verdict
from outbox.models import Entry, Pause, State, Try
from outbox.worker import calling, claiming, recording
from outbox.worker.capacity import Capacity
from outbox.worker.runner import Worker
from tests.support.driving import claim, drain, drain_with_retries, race
from tests.support.shop import card

DONE, RETRY = Result(Verdict.DONE, "ok"), Result(Verdict.RETRY, "down")


class Errands(handlers.Handler):
    def __init__(self):
        self.calls = []
        self.answer = lambda entry: DONE

    def prepare(self, entries):
        return [partial(self.run, entry) for entry in entries]

    def run(self, entry):
        self.calls.append(entry.key)
        return self.answer(entry)

    def moves_money(self, entry):
        return False


@pytest.fixture
def errands(transactional_db):
    with patch.dict(handlers.registry):
        handlers.register(handler := Errands(), "ERRAND")
        yield handler


def enqueue(*keys, destination="shop", action="ERRAND", merchant="m"):
    details = {"merchant_id": merchant, "subject": "s", "reason": "test", "payload": {}}
    with units.begin("test") as unit:
        for key in keys:
            entries.enqueue(unit, action, key=key, destination=destination, **details)


def hint(key):
    with units.begin("test") as unit:
        entries.hint(unit, key=key)


def test_workers_together_run_each_entry_once(errands):
    keys = [f"errand-{n}" for n in range(300)]
    enqueue(*keys)
    race(drain, drain, drain)

    assert sorted(errands.calls) == sorted(keys)
    assert Entry.objects.filter(state=State.DONE).count() == Try.objects.count() == 300


def test_a_key_can_be_queued_only_once(errands):
    enqueue("a")
    with pytest.raises(IntegrityError):
        enqueue("b", "a")
    assert Entry.objects.count() == 1


def test_retries_follow_the_schedule_and_end_in_a_dead_letter(errands, clock, settings):
    settings.OUTBOX_RETRY_SCHEDULE = [10, 100, 1000]
    errands.answer = lambda entry: RETRY
    enqueue("a")
    drain_with_retries(clock)

    times = list(Try.objects.order_by("id").values_list("started_at", flat=True))
    for earlier, later, planned in zip(times[:-1], times[1:], [10, 100, 1000], strict=True):
        assert 0.8 * planned <= (later - earlier).total_seconds() <= planned + 5
    assert Entry.objects.get().state == State.DEAD
    with units.begin("staff:test") as unit:
        assert dead_letters.discard(unit, "a", reason="Not needed").state == State.DISCARDED


def test_retry_after_is_heeded(errands):
    errands.answer = lambda entry: Result(Verdict.RETRY, "busy", retry_after=600)
    enqueue("a")
    drain()
    assert Entry.objects.get().due_at > timezone.now() + timedelta(seconds=590)


def test_a_call_that_crashes_counts_as_one_that_may_have_arrived(errands):
    errands.answer = lambda entry: 1 / 0
    enqueue("a")
    drain()
    assert Try.objects.values_list("outcome", "sent").get() == ("error", True)


def test_a_hint_never_overrides_retry_after(errands, clock):
    errands.answer = lambda entry: Result(Verdict.RETRY, "busy", retry_after=3600)
    enqueue("a")
    (first,) = claim()
    hint("a")  # Even one that comes during the try.
    recording.record([calling.call(first)])
    for _ in range(10):
        hint("a")
        drain()
    assert len(errands.calls) == 1

    clock.shift(3600)
    drain()
    assert len(errands.calls) == 2


def test_many_hints_make_one_look_up(errands, settings):
    settings.PROVIDER_POLL_SECONDS = 3600
    errands.answer = lambda entry: Result(Verdict.WAIT, "pending")
    enqueue("a")
    with time_machine.travel(timezone.now(), tick=False) as clock:
        for _ in range(30):
            hint("a")
            drain()
        assert len(errands.calls) == 6

        clock.shift(3)
        drain()
    assert len(errands.calls) == 7


def test_hints_use_up_no_retries(errands, clock):
    errands.answer = lambda entry: RETRY
    enqueue("a")
    for _ in range(15):
        hint("a")
        drain()
        clock.shift(3)
    assert (len(errands.calls), Entry.objects.get().state) == (15, State.LIVE)


def test_a_hint_during_a_try_brings_another_try_but_does_not_steal_the_lease(errands):
    errands.answer = lambda entry: Result(Verdict.WAIT, "pending")
    enqueue("a")
    (first,) = claim()
    hint("a")
    assert claim() == []
    recording.record([calling.call(first)])
    assert len(claim()) == 1


def test_a_worker_that_stalls_past_its_deadline_does_not_call(errands, settings):
    settings.PROVIDER_TIMEOUT_SECONDS = 0
    enqueue("a")
    assert [calling.call(late).result.sent for late in claim()] == [False]
    assert errands.calls == []


def test_a_clock_that_jumps_forward_does_not_cost_a_worker_its_own_claim(errands, clock):
    enqueue("a")
    held = claim()
    clock.shift(3600)
    assert claiming.claim(Capacity(), held=held) == []
    recording.record([calling.call(*held)])
    assert list(Try.objects.values_list("outcome", flat=True)) == ["ok"]


def test_an_unknown_action_is_left_for_a_newer_worker(errands):
    enqueue("new", action="FROM_THE_FUTURE")
    enqueue("old")
    drain()
    assert (errands.calls, Entry.objects.get(key="new").claims) == (["old"], 0)


@pytest.mark.parametrize(("paused", "runs"), [("shop", ["b"]), (Pause.EVERYTHING, [])])
def test_paused_work_waits(errands, paused, runs):
    enqueue("a")
    enqueue("b", destination="elsewhere")
    with units.begin("test") as unit:
        entries.pause(unit, paused, reason="Maintenance")
    drain()
    assert errands.calls == runs

    with units.begin("test") as unit:
        entries.resume(unit, paused)
    drain()
    assert sorted(errands.calls) == ["a", "b"]


def test_a_destination_that_hangs_holds_up_no_other(errands):
    last_is_done = threading.Event()

    def answer(entry):
        if entry.destination == "stuck":
            assert last_is_done.wait(10)
        elif entry.key == "free-199":
            last_is_done.set()
        return DONE

    errands.answer = answer
    enqueue(*(f"stuck-{n}" for n in range(200)), destination="stuck")
    enqueue(*(f"free-{n}" for n in range(200)), destination="free")
    drain()
    assert Counter(Try.objects.values_list("outcome", flat=True)) == {"ok": 400}


def test_a_merchant_whose_calls_fill_every_thread_holds_up_no_other(errands, settings):
    settings.OUTBOX_CONCURRENCY = 4
    served = threading.Event()

    def answer(entry):
        if entry.merchant_id == "quiet":
            served.set()
        return DONE if served.wait(5) else RETRY

    errands.answer = answer
    for n in range(8):
        enqueue(f"slow-{n}", destination=f"provider-{n}", merchant="busy")
    enqueue("last", destination="own", merchant="quiet")
    drain()
    assert Counter(Try.objects.values_list("outcome", flat=True)) == {"ok": 9}


def test_an_answer_does_not_wait_for_another_destinations_call(errands):
    recorded, record = threading.Event(), recording.record

    def record_and_tell(reports):
        locked = record(reports)
        recorded.set()
        return locked

    errands.answer = lambda entry: DONE if entry.key == "quick" or recorded.wait(5) else RETRY
    enqueue("quick", destination="free")
    enqueue("hung", destination="stuck")
    with (
        patch("outbox.worker.runner._LINGER_SECONDS", 60),
        patch.object(recording, "record", record_and_tell),
    ):
        drain()
    assert Entry.objects.filter(state=State.DONE).count() == 2


@pytest.mark.parametrize(("full_batch", "batches"), [(3, [2]), (1, [1, 1])])
def test_a_busy_worker_waits_for_a_fuller_batch(errands, monkeypatch, full_batch, batches):
    worker, recorded, released = Worker(), [], threading.Event()
    receive, record = worker._receive, recording.record

    def note(reports):
        recorded.append(len(reports))
        released.set()
        return record(reports)

    def receive_and_release(report):
        receive(report)
        if full_batch > 1:
            released.set()

    for name, value in {
        "_LINGER_SECONDS": 0,
        "_QUICK_ANSWER_SECONDS": 60,
        "_POLL_SECONDS": 60,
        "_REST_PER_TURN": 10**6,
        "_MAX_REST_SECONDS": 60,
        "_FULL_BATCH": full_batch,
    }.items():
        monkeypatch.setattr(f"outbox.worker.runner.{name}", value)
    monkeypatch.setattr(recording, "record", note)
    worker._receive = receive_and_release
    errands.answer = lambda entry: DONE if entry.key == "first" or released.wait(30) else RETRY
    enqueue("first", "second")
    worker._turn()
    worker._record()
    worker._finish()
    assert recorded == batches


def test_a_single_run_tries_a_failing_destination_while_another_is_locked(errands):
    errands.answer = lambda entry: RETRY
    enqueue(*(f"down-{n}" for n in range(12)), destination="down")
    enqueue("locked", destination="elsewhere")
    with units.begin("test") as unit, patch("outbox.worker.capacity._COOLDOWN_SECONDS", 60):
        unit.lock(Entry, key="locked")
        race(drain)
    assert len(errands.calls) == 12


def test_an_answer_is_kept_while_the_database_is_away(errands):
    enqueue("a")
    record, outages = recording.record, [OperationalError()]

    def flaky(reports):
        if outages:
            raise outages.pop()
        return record(reports)

    with patch.object(recording, "record", flaky), pytest.raises(OperationalError):
        Worker().drain()
    assert (errands.calls, Entry.objects.get().state) == (["a"], State.DONE)


def test_on_sigterm_a_real_worker_finishes_its_call_and_starts_no_other(shop, sandbox):
    slow = sandbox.faults.add("block", on="authorize")
    session = shop.pay(card())
    connection.close()
    command = [sys.executable, "manage.py", "run_outbox"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ, text=True) as worker:
        try:
            slow.wait(30)
            worker.send_signal(signal.SIGTERM)
            slow.release()
            assert worker.communicate(timeout=20)[0] == "Calls: 1 succeeded.\n"
        finally:
            worker.kill()

    assert worker.returncode == 0
    assert shop.reload(session)["legs"][0]["status"] == "HELD"
