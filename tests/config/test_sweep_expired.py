import io
import signal
from collections import Counter

import pytest
from django.core.management import call_command

from ops import sweeps
from tests.support.driving import drain
from tests.support.shop import gift


@pytest.fixture(autouse=True)
def _keep_signal_handlers(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)


def sweep_once(*arguments):
    call_command("sweep_expired", "--once", *arguments, stdout=(output := io.StringIO()))
    return output.getvalue().strip()


def test_each_kind_takes_its_turn_until_nothing_is_due(transactional_db, monkeypatch):
    due, turns = Counter(sessions=5, invoices=1), []

    def sweep_of(kind):
        def sweep(batch_size):
            due[kind] -= (taken := min(batch_size, due[kind]))
            turns.append(kind)
            return Counter({f"{kind} expired": taken})

        return sweep

    monkeypatch.setattr(sweeps, "SWEEPS", [sweep_of("sessions"), sweep_of("invoices")])

    assert sweep_once("--batch-size=2") == "5 sessions expired, 1 invoices expired"
    assert turns == ["sessions", "invoices"] * 4
    assert sweep_once() == "Nothing was due."


def test_abandoned_sessions_expire_and_their_gift_cards_are_restored(shop, sandbox, clock):
    for number in range(3):
        shop.session(gift(f"gift_3000_{number}"), expires_in=60)
    drain()
    assert sweep_once() == "Nothing was due."

    clock.shift(61)
    assert sweep_once("--batch-size=2") == "3 sessions expired, 3 cancels queued"
    assert sandbox.books.taken() == 9000
    drain()
    assert sandbox.books.taken() == 0
