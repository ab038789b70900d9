"""A whole installation of Paykeel on a private, durable database."""

import logging
import os
import secrets
import signal
import time
from contextlib import ExitStack, suppress

import django
import psycopg
from cryptography.fernet import Fernet
from django.core.management import call_command

from demo.postgres.server import Postgres
from ops.errors import CannotRun
from tests.chaos.cluster import Cluster
from tests.chaos.processes import Service, wait_for
from tests.support import pooler
from tests.support.loopback import free_port, is_listening

WORKERS = 3
LEASE_SECONDS = 3

# Minutes and days are cut to seconds, so that leases run out and retries end within the run.
SETTINGS = {
    "DJANGO_SETTINGS_MODULE": "config.settings",
    "OUTBOX_LEASE_SECONDS": str(LEASE_SECONDS),
    "OUTBOX_RETRY_SCHEDULE": "0.2,0.5,1",
    "PROVIDER_TIMEOUT_SECONDS": "1.5",
    "WEBHOOK_TIMEOUT_SECONDS": "1.5",
    "PROVIDER_POLL_SECONDS": "0.5",
    "PROVIDER_SYNC_SECONDS": "5",
    "SWEEP_INTERVAL_SECONDS": "0.5",
    "WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1/32",
    "REDIS_URL": "",  # Whatever this shell names, nothing outside the run is touched.
    "EVENT_BROKER_URL": "",
}


class Plant:
    def __init__(self, home, *, pgbouncer, cluster):
        self.home, self.pgbouncer = home, pgbouncer
        self.postgres = Cluster(home) if cluster else Postgres(home)
        self.port = free_port()
        serve = ["serve", "--bind", f"127.0.0.1:{self.port}", "--workers", "1"]
        self.server = Service("server", serve, home, lambda log: is_listening(self.port))
        self.sweeper = Service("sweeper", ["sweep_expired"], home, _has_started)
        self.workers = [
            Service(f"worker-{n}", ["run_outbox"], home, _has_started) for n in range(WORKERS)
        ]
        self.services = [self.server, self.sweeper, *self.workers]

    def __enter__(self):
        with ExitStack() as stack:
            url = stack.enter_context(self.postgres).url()
            if self.pgbouncer:
                url = stack.enter_context(pooler.in_front_of(self.postgres, self.home))
            self._configure(url)
            for service in self.services:
                stack.callback(service.kill)
                service.start()
            self.wait_until_at_work()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def wait_until_at_work(self):
        wait_for(lambda: all(it.at_work or not it.running for it in self.services), "the processes")

    def crash_database(self, number=signal.SIGQUIT, *, seconds=0.5):
        """SIGQUIT is PostgreSQL's immediate stop. Like SIGKILL, it forces a recovery."""
        postmaster = int((self.postgres.data / "postmaster.pid").read_text().split()[0])
        os.kill(postmaster, number)
        self.postgres.stop()
        time.sleep(seconds)
        wait_for(self._start_database, "PostgreSQL to recover")

    def cut_connections(self):
        with psycopg.connect(self.postgres.url(), autocommit=True) as admin:
            admin.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE usename = 'paykeel' AND datname = 'paykeel' AND pid <> pg_backend_pid()"
            )

    def _start_database(self):
        with suppress(CannotRun):  # The children of a killed postmaster take a moment to leave.
            self.postgres.start()
            return True
        return False

    def _configure(self, url):
        os.environ.update(
            SETTINGS,
            DATABASE_URL=url,
            PAYKEEL_HOME=str(self.home),
            PUBLIC_URL=f"http://127.0.0.1:{self.port}",
            SECRET_KEY=secrets.token_urlsafe(48),
            ENCRYPTION_KEYS=Fernet.generate_key().decode(),
        )
        django.setup()
        logging.disable(logging.WARNING)
        call_command("migrate", verbosity=0)


def _has_started(log):
    return b"started" in log
