"""The three real processes, through a spell in which the whole server is read-only."""

from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from django.utils import timezone

from outbox.models import Pause
from payments.sessions.models import Session
from tests.support.commands import eventually, started
from tests.support.loopback import free_port, is_listening, new_client
from tests.support.shop import card


@contextmanager
def read_only(postgres):
    with psycopg.connect(postgres.url(), autocommit=True) as operator:
        operator.execute("SET default_transaction_read_only = off")
        try:
            operator.execute("ALTER SYSTEM SET default_transaction_read_only = on")
            operator.execute("SELECT pg_reload_conf()")
            yield operator
        finally:
            operator.execute("ALTER SYSTEM RESET default_transaction_read_only")
            operator.execute("SELECT pg_reload_conf()")


def test_every_process_recovers_by_itself(shop, sandbox, postgres, request, capfd):
    if not request.config.getoption("--all"):
        pytest.skip("it starts three processes, which is slow: add --all")
    port, http = free_port(), new_client()
    url = f"http://127.0.0.1:{port}"

    def readiness():
        return http.get(f"{url}/readyz", timeout=30).json()["status"]

    def pay(key):
        headers = {"Authorization": f"Bearer {shop.api_key}", "Idempotency-Key": key}
        body = {"amount": 100, "currency": "EUR", "legs": [card()], "submit": True}
        return http.post(f"{url}/v1/sessions", json=body, headers=headers, timeout=30).status_code

    def statuses():
        return sorted(Session.objects.values_list("status", flat=True))

    commands = [
        ("serve", f"--bind=127.0.0.1:{port}"),
        ("run_outbox",),
        ("sweep_expired",),
    ]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(started(*command, SWEEP_INTERVAL_SECONDS=0.2))
            for command in commands
        ]
        eventually(lambda: is_listening(port))
        shop.session(expires_in=1)
        assert pay("before") == 201
        eventually(lambda: statuses() == ["COMPLETED", "EXPIRED"])

        shop.session(expires_in=1)
        Pause.objects.create(destination=shop.providers["cards"].id, created_at=timezone.now())
        assert pay("queued") == 201
        with read_only(postgres) as operator:
            eventually(lambda: readiness() == "database_read_only")
            assert pay("during") == 503
            operator.execute("DELETE FROM outbox_pause")
            capfd.readouterr()
            for _ in range(6):  # Each loop complains twice a second.
                eventually(lambda: "waiting for the database" in capfd.readouterr().err)
            assert "PROCESSING" in statuses()

        eventually(lambda: readiness() == "ok")
        assert pay("during") == 201
        eventually(lambda: statuses() == ["COMPLETED"] * 3 + ["EXPIRED"] * 2)
        assert [process.poll() for process in processes] == [None] * 3
    assert len(sandbox.books.operations("capture")) == 3
