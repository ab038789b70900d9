"""`reconcile` names every way in which a provider's records can differ from ours."""

import time
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import connection

from outbox.models import Entry
from payments.providers import lookups, work
from payments.providers.contract import Unknown
from payments.providers.drivers.connector import Connector
from payments.sessions import expiry
from tests.support.driving import drain
from tests.support.operating import corrupt, run
from tests.support.shop import card, gift


def reconcile(*arguments):
    return run("reconcile", "--rate", "10000", *arguments)


def debit_behind_our_back(sandbox, session):
    key = f"debit:{session['legs'][0]['id']}"
    debit = {"type": "debit", "amount": 500, "currency": "EUR", "token": "gift_3000"}
    sandbox.books.perform({"key": key, **debit})
    return key


def test_real_payments_agree_and_nothing_is_sent_or_changed(shop, sandbox, clock, monkeypatch):
    monkeypatch.setattr("ops.reconcile._BATCH", 2)
    for name in ("ok", "decline", "3ds", "capture_declined", "pending"):
        shop.pay(gift(f"gift_3000_{name}", amount=100), card(f"card_{name}"))
    drain()
    clock.shift(timedelta(hours=1))
    expiry.sweep(100)
    drain()
    entries, sent = list(Entry.objects.order_by("key").values()), len(sandbox.books.requests)

    ran = reconcile()
    operations = [entry for entry in entries if entry["action"] in work.TYPES]
    assert ran.output == f"{len(operations) - 1} agree, 0 differ, 0 not checked, 1 in progress.\n"
    assert f"gifts of {shop.id}: 2 of 9" in ran.progress
    assert {request.method for request in sandbox.books.requests[sent:]} == {"GET"}
    assert list(Entry.objects.order_by("key").values()) == entries


def test_a_refund_that_the_bank_took_back_is_a_difference(shop, sandbox):
    session = shop.pay(card())
    drain()
    shop.post(f"/v1/sessions/{session['id']}/refunds", {"amount": 2550})
    drain()
    (refund,) = sandbox.books.operations("refund")
    sandbox.books.take_back(refund.key)

    ran = reconcile()
    assert f"DIFFERENCE  {refund.key} (€25.50, {session['id']}, at cards)" in ran.output
    assert "we have it as succeeded, but the provider declined it, or took it back" in ran.output
    assert ran.error == "2 agree, 2 differ, 0 not checked, 0 in progress."  # Once each way.
    drain()
    assert (reconcile().error, shop.reload(session)["amount_refunded"]) == ("", 0)


@pytest.mark.parametrize("withdrawn", [True, False])
def test_so_is_an_operation_that_we_never_sent_and_the_provider_performed(shop, sandbox, withdrawn):
    session = shop.session(gift(amount=500))
    if withdrawn:
        shop.post(f"/v1/sessions/{session['id']}/cancel")
    assert not reconcile().error
    debit_behind_our_back(sandbox, session)

    ours = "we withdrew it" if withdrawn else "we never sent it"
    assert f"{ours}, but the provider performed it (sbx_" in reconcile().output


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ("key = 'debit:unheard_of'", "succeeded, but the provider has no trace of it"),
        ("outcome = 'declined'", "declined, but the provider performed it"),
        ("reference = 'typo'", "we have it as typo, but the provider has it as sbx_"),
        ("state = 'REPAID'", "made good another way, but the provider performed it"),
        ("state = 'DEAD', outcome = ''", "no final answer, but the provider performed it"),
    ],
)
def test_other_differences(shop, change, difference):
    shop.session(gift(amount=500))
    drain()
    corrupt(f"UPDATE outbox_entry SET {change}")
    assert difference in reconcile().output


def test_work_that_a_worker_does_during_the_look_up_is_no_difference(shop, monkeypatch):
    shop.session(gift(amount=500))
    look_up = Connector.look_up

    def overtaken(driver, operation):
        assert connection.connection is None
        drain()
        connection.close()
        return look_up(driver, operation)

    monkeypatch.setattr(Connector, "look_up", overtaken)
    assert reconcile().output == "0 agree, 0 differ, 0 not checked, 1 in progress.\n"


def test_a_provider_that_is_down_is_not_hammered_and_fails_the_run(shop, sandbox, monkeypatch):
    monkeypatch.setattr("ops.reconcile._THREADS", 1)
    monkeypatch.setattr(lookups, "_MAX_FAILURES", 4)
    for _ in range(3):
        shop.session(gift(amount=500))
    sandbox.faults.add("error", on="look_up", times=5)

    ran = reconcile()
    assert ran.error == "0 agree, 0 differ, 4 not checked, 0 in progress."  # With its feed.
    assert "NOT CHECKED  debit:" in ran.output
    assert "has stopped answering" in ran.output


def test_it_keeps_to_the_rate_and_heeds_retry_after(shop, monkeypatch):
    now, calls, look_up = [time.monotonic()], [], Connector.look_up
    fake = SimpleNamespace(monotonic=lambda: now[-1], sleep=lambda s: now.append(now[-1] + s))

    def limited(driver, operation):
        calls.append(round(now[-1] - now[0], 3))
        if len(calls) == 2:
            raise Unknown("The provider answered 429.", retry_after=7)
        return look_up(driver, operation)

    monkeypatch.setattr(lookups, "time", fake)
    monkeypatch.setattr("ops.reconcile._THREADS", 1)
    monkeypatch.setattr(Connector, "look_up", limited)
    for _ in range(3):
        shop.session(gift(amount=500))

    assert run("reconcile").output.startswith("3 agree")
    assert calls == [0, 0.1, 7.1, 7.2]


def test_the_period_the_merchant_and_the_provider_narrow_it(shop, other_shop, clock):
    shop.pay(gift(amount=500), card())
    drain()
    assert reconcile("--provider", " Cards").output.startswith("2 agree")
    assert reconcile("--merchant", shop.id.upper()).output.startswith("3 agree")
    assert reconcile("--merchant", other_shop.id).output.startswith("0 agree")
    clock.shift(timedelta(days=2))
    assert reconcile().output.startswith("0 agree")
    assert reconcile("--since", "2020-01-01").output.startswith("3 agree")
    assert reconcile("--until", "2020-01-01 12:00z").output.startswith("0 agree")


def test_bad_options_are_named(shop):
    assert "write it as 2030-01-31" in reconcile("--since", "31/01/2030").error
    assert "must be earlier" in reconcile("--since", "2999-01-01").error
    assert "no merchant 'mer_x'" in reconcile("--merchant", "mer_x").error
    assert "no provider 'nope'" in reconcile("--provider", "nope").error
    assert "invalid rate" in reconcile("--rate", "0").error
