"""Gives each test process its own settings and its own throwaway PostgreSQL server.

The settings are put in the environment, so a command that a test starts uses the test's database.
Shared fixtures live in `tests/support/fixtures*.py`.
"""

import gc
import os
import shutil
import socket
import tempfile
import uuid
from datetime import timedelta
from pathlib import Path

import django.conf
import hypothesis
import pytest
from cryptography.fernet import Fernet
from django.utils import timezone

from demo.postgres.server import Postgres
from outbox import clock
from outbox.db import waiters
from outbox.loop import tune_garbage_collector
from tests.support import schema_cache

HOME = Path(tempfile.gettempdir()) / f"paykeel-tests-{uuid.uuid4().hex[:12]}"
SERVER = Postgres(HOME, durable=False, wal_level="logical")

# Bound and never listening, so that a link to PUBLIC_URL is refused and reaches no stranger.
PUBLIC_PORT = socket.socket()
PUBLIC_PORT.bind(("127.0.0.1", 0))

# With this variable, pytest-django reads the settings before this file can replace DATABASE_URL.
if django.conf.settings.configured:
    raise pytest.UsageError("Unset DJANGO_SETTINGS_MODULE, or tests could empty a real database.")

os.environ.update(
    DJANGO_SETTINGS_MODULE="config.settings",
    DATABASE_URL=SERVER.url(),
    DATABASE_POOL_SIZE="64",  # Race tests give each of their threads a connection.
    PAYKEEL_HOME=str(HOME),
    SECRET_KEY="only-for-tests-" * 4,
    ENCRYPTION_KEYS=Fernet.generate_key().decode(),
    PUBLIC_URL=f"http://127.0.0.1:{PUBLIC_PORT.getsockname()[1]}",
    ALLOWED_HOSTS="testserver,localhost",
    TRUSTED_PROXIES="127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,::1/128,fc00::/7",
)
django.setup()
del os.environ["DJANGO_SETTINGS_MODULE"]  # Or xdist's workers would inherit it.

# Every run tries the same examples, however busy the machine is.
hypothesis.settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("repeatable")

pytest_plugins = [
    f"tests.support.{module.stem}"
    for module in sorted(Path(__file__).parent.glob("support/fixtures*.py"))
]


def pytest_addoption(parser):
    parser.addoption(
        "--all", action="store_true", help="Also run the tests that are slow to start."
    )


def pytest_runtest_setup(item):
    for marker, program in {"broker": "RabbitMQ", "browser": "Chromium"}.items():
        if item.get_closest_marker(marker) and not item.config.getoption("--all"):
            pytest.skip(f"it starts {program}, which is slow: add --all")


@pytest.fixture(scope="session")
def postgres():
    """The server behind the `db` fixtures, started when a test first needs it."""
    with SERVER:
        yield SERVER
        django.db.connection.close_pool()
    shutil.rmtree(HOME)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(postgres, request):
    django.db.connection.settings_dict["TEST"]["NAME"] = "paykeel"
    if cache := getattr(request.config, "cache", None):
        schema_cache.load(postgres, cache.mkdir("schema"))


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, postgres, request):
    if cache := getattr(request.config, "cache", None):
        schema_cache.save(postgres, cache.mkdir("schema"))
    gc.collect()
    tune_garbage_collector()


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The whole server is thrown away, so its database need not be made again or dropped."""
    return True


@pytest.fixture(scope="session", autouse=True)
def _settings_for_child_processes():
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"


@pytest.fixture(scope="session", autouse=True)
def _slow_races_are_not_refused():
    """On a busy machine, the winner of a race may keep its row for longer than half a second."""
    from payments.providers.drivers import house  # Its models need the settings above.

    waiters.STUCK_SECONDS = 60
    house._LOCK_TIMEOUT = timedelta(seconds=9)


@pytest.fixture(scope="session", autouse=True)
def _every_request_reads_its_key():
    """Or the number of a test's queries would depend on its speed."""
    from payments.merchants import recent_keys

    recent_keys.TRUSTED_SECONDS = 0


@pytest.fixture(scope="session", autouse=True)
def _the_databases_clock_moves_too():
    clock.database_now = timezone.now


@pytest.fixture(scope="session", autouse=True)
def _quick_requests():
    # Each test client loads the middleware again, and WhiteNoise would list every static file.
    django.conf.settings.WHITENOISE_AUTOREFRESH = True
    django.conf.settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
