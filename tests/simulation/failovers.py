"""A failover that loses nothing. The holds and look-ups that follow it must break no promise."""

from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import patch

from django.db import OperationalError

from ops.recovery import runner
from outbox.db import units
from payments.providers import lookups, restored
from payments.sessions import recovery
from tests.simulation.world import DAY


def fail_over(world):
    yield world.span(0.5, 120)
    with suppress(OperationalError), units.begin("test"):
        runner.hold_unfinished()
    world.faults["database fails over"] += 1
    while restored.on_hold().filter(stage=restored.Stage.CHECKING).exists():
        yield world.span(0.1, 30) + world.pause() / 20
        with suppress(OperationalError):
            _look_up(world)
    yield world.span(1, DAY)
    while restored.on_hold().exists():
        with suppress(OperationalError), units.begin("staff") as unit:
            recovery.lift_holds(unit, restored.on_hold())
        yield world.span(1, 60)


def _look_up(world):
    clock = SimpleNamespace(monotonic=lambda: world.age, sleep=world.pass_time)
    with patch.object(lookups, "time", clock):
        client, hold = lookups.Client(rate=1000), timedelta(seconds=60)
        for finding in runner.look_up_all(client, hold=hold, debited={}, progress=lambda _: None):
            world.note("finding", finding)
