"""`audit --since` finds the breaches in what has changed, and invents none in the rest."""

from datetime import timedelta
from threading import Event

import pytest
from django.db import connection
from django.utils import timezone

from ops import audit
from ops.second_connection import SecondConnection
from tests.support import pooler
from tests.support.commands import paykeel
from tests.support.deploying import slow
from tests.support.driving import drain
from tests.support.operating import breaches, corrupt, found_after, run
from tests.support.settlements import import_report, paid, report, row
from tests.support.shop import card, gift
from tests.support.wallets import p2p, wallet

SESSION = "payment_sessions_session"


@pytest.fixture
def trade(shop, wallets, clock):
    """Two old payments and an old transfer. Days later two are refunded, and a payment is new."""
    ada, bob = wallets.open(5000), wallets.open()
    present = gift(wallets.gift_card()["code"], provider="house", amount=100)
    left_alone, refunded = (shop.pay(present, wallet(ada), amount=200) for _ in range(2))
    drain()
    shop.post(f"/v1/sessions/{refunded['id']}/refunds", {"amount": 10})
    shop.post(f"/v1/sessions/{left_alone['id']}/refunds", {"amount": 10})
    transfer = wallets.start(p2p(ada, bob, 300))
    shop.post(f"/v1/intents/{transfer['id']}/refunds", {"amount": 20})
    drain()
    clock.shift(timedelta(days=5))
    since = timezone.now()
    shop.post(f"/v1/sessions/{refunded['id']}/refunds", {"amount": 150})
    shop.post(f"/v1/intents/{transfer['id']}/refunds", {"amount": 50})
    new = shop.pay(gift(), card())
    drain()
    return since, left_alone["id"], refunded["id"], new["id"]


def test_only_what_changed_is_checked_however_old_it_is(trade):
    since, left_alone, refunded, new = trade
    assert run("audit", f"--since={since.isoformat()}").output.endswith("No breach found.\n")

    corrupt(f"UPDATE {SESSION} SET amount = 5")
    ran = run("audit", f"--since={since.isoformat()}")
    assert ran.error == "Breaches found: 2."
    assert f"{refunded} is PARTIALLY_REFUNDED for 5" in ran.output
    assert f"{new} is COMPLETED for 5" in ran.output
    assert any(left_alone in line for line in breaches())  # The extracts are gone again.


DAMAGE = f"""
    UPDATE {SESSION} SET amount = 5; UPDATE ledger_account SET folded = folded + 1;
    UPDATE outbox_entry SET outcome = 'declined'; UPDATE cashbook_bookedmovement SET amount = 7;
    DELETE FROM events_transition WHERE target = 'HELD'; DELETE FROM events_event;
    UPDATE intents_intent SET merchant_id = 'mer_other'
"""


@pytest.mark.parametrize("second_does", ["everything", "nothing"])
def test_it_finds_all_that_a_full_audit_does_whichever_connection_works(
    trade, monkeypatch, second_does
):
    start, answers = audit._Helper.start, []

    def start_and_finish(helper):
        start(helper)
        done = Event()
        helper._second.offer(done.set)
        assert done.wait(30)
        answers.extend(answer() for answer in helper.has_cleared.values())

    if second_does == "everything":
        monkeypatch.setattr(audit._Helper, "start", start_and_finish)
    else:
        monkeypatch.setattr(SecondConnection, "offer", lambda *_: lambda: False)
    corrupt(DAMAGE)
    assert sorted(breaches(trade[0] - timedelta(days=30))) == sorted(breaches()) != []
    assert set(answers) == ({True, False} if second_does == "everything" else set())


def damage_found_by_the_command(trade, **settings):
    corrupt(f"UPDATE {SESSION} SET amount = 5")
    since = trade[0] - timedelta(days=30)  # The command's clock has not been shifted.
    return paykeel("audit", f"--since={since.isoformat()}", **settings).stdout.count(" for 5,")


def test_it_works_with_a_pool_of_one(trade):
    assert damage_found_by_the_command(trade, DATABASE_POOL_SIZE="1") == 3


@pytest.mark.skipif(not pooler.PGBOUNCER, reason="PgBouncer is not installed")
@pytest.mark.parametrize("servers", [1, 2])
def test_it_works_behind_a_pooler(trade, postgres, home, monkeypatch, servers):
    limited = f"{pooler.CONFIGURATION}default_pool_size = {servers}\n"
    monkeypatch.setattr(pooler, "CONFIGURATION", limited)
    with pooler.in_front_of(postgres, home) as url:
        assert damage_found_by_the_command(trade, DATABASE_URL=url) == 3


@slow
def test_balances_history_and_the_ledger_are_checked_too(trade):
    for damage, words in {
        "UPDATE ledger_account SET folded = folded + 1": "but its entries come to",
        "DELETE FROM ledger_entry WHERE purpose = 'refund'": "but the ledger moved",
        "DELETE FROM events_transition WHERE target = 'HELD'": "gap in its history",
        "UPDATE outbox_entry SET outcome = 'declined'": "by its provider's answers",
    }.items():
        found = found_after(damage, since=trade[0])
        assert any(words in line for lines in found.values() for line in lines), damage


@slow
def test_a_call_that_changed_no_status_counts_as_a_change(trade):
    since, left_alone, *_ = trade
    damage = f"UPDATE {SESSION} SET amount = 5 WHERE id = '{left_alone}';"
    just_before = since - timedelta(minutes=1)
    its = f"SELECT key FROM outbox_entry WHERE subject = '{left_alone}'"
    for change, is_seen in {
        "": False,
        f"UPDATE outbox_try SET started_at = '{just_before}' WHERE entry_id IN ({its})": True,
        f"UPDATE outbox_entry SET state = 'LIVE', due_at = now() WHERE key IN ({its})": True,
    }.items():
        found = found_after(damage + change, since=since)
        assert any(" for 5," in line for lines in found.values() for line in lines) is is_seen


def test_a_settlement_line_that_has_no_movement_is_checked(shop, sandbox):
    since = timezone.now()
    import_report(shop, report(row(paid(shop, sandbox), 10000, 100), row("nobody", 500, 5)))
    damage = "UPDATE settlements_settlementline SET merchant_id = 'other' WHERE movement_id IS NULL"
    found = found_after(damage, since=since)
    assert any("belongs to other" in line for lines in found.values() for line in lines)


def test_a_period_that_cannot_be_audited_is_refused(transactional_db):
    assert "in the future" in run("audit", "--since=2999-01-01").error
    assert "write it as 2030-01-31" in run("audit", "--since=yesterday").error
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_read_only = on")
        try:
            assert "needs the primary" in run("audit", "--since=2020-01-01").error
        finally:
            cursor.execute("RESET default_transaction_read_only")
