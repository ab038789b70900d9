"""The background processes, taken apart so that anything can happen between two of their steps."""

from contextlib import suppress
from types import SimpleNamespace

from django.db import OperationalError

from ops import purge, sweeps
from outbox.handlers import Verdict
from outbox.worker import calling, claiming, recording
from outbox.worker.capacity import Capacity
from tests.simulation.world import DAY, HOUR


class _Killed(Exception):
    pass


def worker(world):
    """Whenever it is killed, another starts in its place, knowing nothing."""
    while True:
        with suppress(_Killed):
            capacity = Capacity()
            while True:
                yield from _turn(world, capacity)
        yield world.span(0.1, 10)


def sweeper(world):
    while True:
        size = world.random.choice([3, 100])
        with suppress(OperationalError):
            while sweeps.sweep(size):
                yield 0.01
        yield 3 * world.pause()


def purger(world):
    while True:
        yield world.span(DAY, 20 * DAY)
        with suppress(OperationalError):
            deleted = purge.run(500, SimpleNamespace(requested=False))
            world.faults["finished entries are purged"] += deleted["outbox entries"]


def _turn(world, capacity):
    claims, reports = [], []
    with suppress(OperationalError):
        claims = claiming.claim(capacity)
    if not claims:
        yield world.pause()
        return
    world.claimed.update(claim.entry.key for claim in claims)
    world.random.shuffle(claims)
    yield from _hazard(world, "after claiming", 0.03)
    for claim in claims:
        capacity.start(claim.queue)
        reports.append(calling.call(claim))
        answered = reports[-1].result.verdict is not Verdict.RETRY
        capacity.finish(claim.queue, answered=answered)
        yield from _hazard(world, "between calls", 0.002)
    yield from _hazard(world, "before recording", 0.03)
    while reports:  # As in the real worker, answers are kept until the database is back.
        with suppress(OperationalError):
            reports = recording.record(reports)
        yield world.span(0.2, 2) + world.pause() / 20


def _hazard(world, when, probability):
    if world.fault(f"worker dies {when}", probability):
        raise _Killed
    stalls = world.fault(f"worker stalls {when}", probability)
    yield world.span(10, 6 * HOUR) if stalls else world.span(0.001, 0.05)
