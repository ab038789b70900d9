"""Workers on three hosts share one database and one provider, and one host is cut off."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from demo.postgres.server import Postgres
from payments.events.models import Transition
from payments.sandbox.server import Sandbox
from tests.support.commands import eventually, paykeel, started
from tests.support.deploying import slow, wait_until_ready
from tests.support.hosts import HUB, SUBNET, network
from tests.support.loopback import new_client
from tests.support.shop import card, gift

pytestmark = slow

PAYMENTS = 60
API = "http://127.0.0.1:8000"  # The hub's own loopback, where every port is free.
# Short, so that the others soon take over.
HASTE = {
    "OUTBOX_LEASE_SECONDS": 9,
    "PROVIDER_TIMEOUT_SECONDS": 8,
    "WEBHOOK_TIMEOUT_SECONDS": 8,
    "OUTBOX_RETRY_SCHEDULE": "1," * 20,
}
# Lets a test stop a worker where it has its sessions locked. It would not wait for a plain lock.
STALL = f"""
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
CREATE TRIGGER stall BEFORE INSERT ON {Transition._meta.db_table} EXECUTE FUNCTION stall()
"""


class Site:
    """The hub: a database, a provider, a web process and one merchant."""

    def __init__(self, stack):
        self.stack = stack
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="paykeel-hosts-")))
        server = Postgres(home, durable=False, listen_addresses=HUB)
        stack.enter_context(server)
        with (server.data / "pg_hba.conf").open("a") as rules:
            rules.write(f"host paykeel paykeel {SUBNET} trust\n")
        self.local_url = server.url()
        self.database = stack.enter_context(psycopg.connect(self.local_url, autocommit=True))
        self.database.execute("SELECT pg_reload_conf()")
        self.settings = {"DATABASE_URL": f"postgres://paykeel@{HUB}/paykeel", "PUBLIC_URL": API}
        self.sandbox = stack.enter_context(Sandbox((HUB, 0), notify=False))

        self.command("migrate")
        stack.enter_context(started("serve", "--workers=1", **self.settings))
        merchant = json.loads(self.command("create_merchant", "Shop"))
        for kind in ("gift_card", "card"):
            provider = [merchant["id"], kind.replace("_", "-"), f"--kind={kind}"]
            settings = json.dumps(self.sandbox.settings)
            self.command("add_provider", *provider, "--driver=connector", input=settings)
        self.client = new_client()
        self.client.headers["Authorization"] = f"Bearer {merchant['api_key']}"
        wait_until_ready(self.client, API)

    def command(self, *arguments, **options):
        done = paykeel(*arguments, **options, **self.settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_worker(self, host):
        with host.entered():
            return self.stack.enter_context(started("run_outbox", **self.settings, **HASTE))

    def pay(self, number):
        """Every fourth card is declined, so that its gift card must be given back."""
        token = f"card_{'ok' if number % 4 else 'decline'}_{number}"
        legs = [gift(f"gift_3000_n{number}"), card(token)]
        body = {"amount": 10000, "currency": "EUR", "submit": True, "legs": legs}
        key = {"Idempotency-Key": f"payment-{number}"}
        self.client.post(f"{API}/v1/sessions", json=body, headers=key).raise_for_status()
        return [leg["token"] for leg in legs]

    def statuses(self):
        """In the order in which the payments were made."""
        page = self.client.get(f"{API}/v1/sessions?limit={PAYMENTS}").json()
        return [session["status"] for session in reversed(page["results"])]

    def connections(self, host, condition="true"):
        query = f"SELECT FROM pg_stat_activity WHERE client_addr = %s AND {condition}"
        return self.database.execute(query, [host.address]).rowcount


@pytest.fixture
def hosts():
    with network(hosts=3) as made:
        yield made


@pytest.fixture
def site(hosts):
    with ExitStack() as stack:
        yield Site(stack)


def test_nothing_is_lost_when_a_host_is_cut_off_in_mid_call_and_mid_transaction(hosts, site):
    (unlucky, *others), books = hosts, site.sandbox.books
    tokens = [site.pay(number) for number in range(PAYMENTS)]
    unheard = site.sandbox.faults.add("block_after", on="authorize", times=5)
    heard = site.sandbox.faults.add("block_after", on="authorize", times=5)
    site.database.execute(STALL)
    worker = site.start_worker(unlucky)
    heard.wait(60)

    with psycopg.connect(site.local_url) as blocker:
        blocker.execute("SELECT pg_advisory_xact_lock(1)")
        heard.release()
        eventually(lambda: site.connections(unlucky, "wait_event = 'advisory'"))
        unlucky.cut_off()
    unheard.release()
    abandoned = "xact_start IS NOT NULL AND wait_event_type = 'Client'"
    eventually(lambda: site.connections(unlucky, abandoned))
    assert books.held() > 0

    for host in others:
        site.start_worker(host)
    expected = ["COMPLETED" if number % 4 else "FAILED" for number in range(PAYMENTS)]
    eventually(lambda: site.statuses() == expected, seconds=120)
    eventually(lambda: all(site.connections(host) for host in others))

    # It comes back, with answers to work that is no longer its own.
    unlucky.reconnect()
    eventually(lambda: site.connections(unlucky), seconds=60)
    worker.terminate()
    assert worker.wait(60) == 0

    taken = [[books.taken(token) for token in pair] for pair in tokens]
    assert taken == [[3000, 7000] if it == "COMPLETED" else [0, 0] for it in expected]
    assert (books.unfinished(), books.violations) == ([], [])
    assert site.statuses() == expected
    assert "Dead letter" not in site.command("audit")
