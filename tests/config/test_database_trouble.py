"""A database that is read-only, full, locked or frozen gives 503, and needs no restart after."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import timedelta

import psycopg
import pytest
from django.db import OperationalError, connection
from django.test import Client

from config.postgresql import base, connections
from config.web import timeouts
from ops import database, sweeps
from outbox import loop
from outbox.db import rows, units, waiters
from outbox.db.rows import Statement
from tests.support import pooler
from tests.support.commands import eventually, paykeel
from tests.support.driving import drain, race
from tests.support.shop import card
from tests.support.staff import Staff
from tests.support.wallets import p2p

NEW_SESSION = {"amount": 100, "currency": "EUR"}
UNAVAILABLE = (503, "unavailable")


@pytest.fixture
def psql(postgres, transactional_db):
    with psycopg.connect(postgres.url(), autocommit=True) as operator:
        yield operator


@contextmanager
def database_setting(psql, name, value):
    """It holds for sessions that start meanwhile, for as long as they last."""
    psql.execute(f"ALTER DATABASE paykeel SET {name} = {value}")
    connection.close()
    connection.close_pool()  # Draining would miss a session that the pool is still opening.
    try:
        yield
        connection.close()
        eventually(has_opened_all)
    finally:
        psql.execute(f"ALTER DATABASE paykeel RESET {name}")


def has_opened_all():
    stats = connection.pool.get_stats()
    return connection.pool.closed or stats["pool_size"] == stats["pool_available"]


def readiness():
    answer = Client().get("/readyz")
    connection.close()  # As a real request does at its end.
    return answer.status_code, answer.json()["status"]


def test_read_only_for_a_while(shop, psql, clock, monkeypatch):
    monkeypatch.setattr(base, "_TRUSTED_SECONDS", 0)  # As if half a second passed each time.
    paid, abandoned = shop.pay(card()), shop.session(expires_in=1)
    clock.shift(timedelta(seconds=2))

    def background():
        for step in (drain, lambda: sweeps.sweep(10)):
            loop.attempt(step)

    with database_setting(psql, "default_transaction_read_only", "on"):
        assert shop.refused("POST", "/v1/sessions", NEW_SESSION) == UNAVAILABLE
        assert readiness() == (503, "database_read_only")
        background()
        assert shop.reload(paid)["status"] == "PROCESSING"
        connection.close()

    shop.session()
    assert readiness() == (200, "ok")
    background()
    assert [shop.reload(s)["status"] for s in (paid, abandoned)] == ["COMPLETED", "EXPIRED"]


READ_ONLY_AND_BACK = """
import psycopg
from django.db import OperationalError, connection
from ops import database
for _ in range(5):
    try:
        database.require_writable()
        print("writable")
    except OperationalError:
        print("refused")
    connection.close()
    with psycopg.connect({url!r}) as operator:
        operator.execute("SET TRANSACTION READ WRITE; ALTER DATABASE paykeel RESET ALL")
"""


@pytest.mark.skipif(not pooler.PGBOUNCER, reason="PgBouncer is not installed")
def test_a_pooler_does_not_keep_a_read_only_session(postgres, psql, home):
    script = READ_ONLY_AND_BACK.format(url=postgres.url())
    read_only = database_setting(psql, "default_transaction_read_only", "on")
    with read_only, pooler.in_front_of(postgres, home) as url:
        result = paykeel("shell", "--no-imports", "-c", script, DATABASE_URL=url)
    # Each session that the pooler opened meanwhile fails one last time.
    assert result.stdout.split()[::4] == ["refused", "writable"], result.stderr


def test_readiness_needs_room_for_a_file(psql):
    psql.execute("SET temp_file_limit = 0")
    with pytest.raises(psycopg.errors.ConfigurationLimitExceeded):
        psql.execute(database._TRY_WRITING)


def test_a_full_disk_is_named(transactional_db, monkeypatch):
    monkeypatch.setattr(database, "_TRY_WRITING", "DO $$ BEGIN RAISE disk_full; END $$")
    assert readiness() == (503, "database_disk_full")


@pytest.fixture
def short_limits(monkeypatch):
    monkeypatch.setattr(timeouts, "LIMITS", ["SET LOCAL lock_timeout = '20ms'"])


def test_no_page_waits_out_a_table_lock(shop, psql, short_limits):
    session = shop.session(checkout={})
    shopper = Client(raise_request_exception=False)
    support = Staff("ada", "administrator")
    support.client.raise_request_exception = False
    with psql.transaction():
        psql.execute("SET LOCAL idle_in_transaction_session_timeout = '20s'")
        psql.execute("LOCK payment_sessions_session")
        assert shop.refused("GET", "/v1/sessions") == UNAVAILABLE
        assert shop.refused("GET", f"/v1/sessions/{session['id']}") == UNAVAILABLE
        assert shopper.get(session["checkout_url"]).status_code == 503
        assert support.client.get("/admin/payment_sessions/session/").status_code == 503
    assert shop.reload(session) == session
    assert rows.execute(Statement("SHOW lock_timeout")) == [("0",)]


def test_the_limits_cover_a_streamed_answer(transactional_db):
    def export():
        for name in ("lock_timeout", "statement_timeout"):
            yield rows.execute(Statement(f"SHOW {name}"))[0][0]

    respond = timeouts.limit_queries(lambda request: timeouts.StreamingHttpResponse(export()))
    assert list(respond(None)) == [b"2s", b"15s"]


@pytest.mark.parametrize("queued", [True, False])
@pytest.mark.parametrize("table", ["ledger_account", "payment_sessions_session"])
def test_a_row_locked_by_hand_ties_up_one_connection(wallets, psql, monkeypatch, table, queued):
    if not queued:
        monkeypatch.setattr(waiters, "take_turn", lambda row: nullcontext())
    monkeypatch.setattr(waiters, "STUCK_SECONDS", 0.1)
    monkeypatch.setattr(units, "_TIMEOUTS", ())
    shop, payer, payee = wallets.shop, wallets.open(1000), wallets.open()
    session = shop.session()["id"]
    row, path, body = {
        "ledger_account": (payer, "/v1/intents", p2p(payer, payee, 1)),
        "payment_sessions_session": (session, f"/v1/sessions/{session}/cancel", None),
    }[table]
    answers = []
    waiting = "SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted"

    def ask():
        answers.append(shop.request("POST", path, body).status_code)

    with ThreadPoolExecutor() as threads, psql.transaction():
        psql.execute(f"SELECT FROM {table} WHERE id = %s FOR UPDATE", [row])
        threads.submit(race, *[ask] * 4)
        expected = (1, [503] * 3) if queued else (4, [])
        eventually(lambda: (psql.execute(waiting).fetchone()[0], answers) == expected)
    assert answers[-1] in (200, 201)


@pytest.fixture
def impatient(monkeypatch, transactional_db):
    monkeypatch.setattr(connections, "SILENCE_SECONDS", 0.1)


def test_a_long_query_on_a_live_server_is_left_alone(impatient):
    assert rows.execute(Statement("SELECT 1 FROM pg_sleep(0.5)")) == [(1,)]


def test_a_frozen_server_is_given_up(impatient, psql, monkeypatch):
    monkeypatch.setattr(connections, "PROBE_SECONDS", 2)  # The least that libpq allows.
    ((backend, pid_file),) = rows.execute(
        Statement("SELECT pg_backend_pid(), pg_read_file('postmaster.pid')")
    )
    frozen = [int(pid_file.split()[0]), backend]
    for pid in frozen:
        os.kill(pid, signal.SIGSTOP)
    try:
        with pytest.raises(OperationalError, match="stopped answering"):
            rows.execute(Statement("SELECT 1"))
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
    connection.close()
    assert rows.execute(Statement("SELECT 1")) == [(1,)]
