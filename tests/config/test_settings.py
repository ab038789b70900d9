import base64
import runpy
from ipaddress import ip_network

import pytest

import config.settings
from ops.errors import CannotRun


@pytest.fixture
def load(monkeypatch):
    def load(subject, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return runpy.run_path(f"{config.settings.__path__[0]}/{subject}.py")

    return load


@pytest.mark.parametrize(
    ("subject", "name", "value"),
    [
        ("database", "DATABASE_URL", ""),
        ("database", "DATABASE_URL", "mysql://shop:hunter2@localhost/shop"),
        ("database", "DATABASE_URL", "postgres://shop:hunter2@localhost"),
        ("database", "DATABASE_URL", "postgres://shop:hunter2@localhost:port/shop"),
        ("database", "WEB_THREADS", "0"),
        ("keys", "SECRET_KEY", " "),
        ("keys", "SECRET_KEY", "hunter2"),
        ("keys", "ENCRYPTION_KEYS", "hunter2"),
        ("keys", "ENCRYPTION_KEYS", ","),
        ("logs", "LOG_LEVEL", "loud"),
        ("web", "API_RATE_LIMIT", "-1"),
        ("web", "PUBLIC_URL", "pay.example"),
        ("web", "PUBLIC_URL", "https://shop.example/pay"),
        ("web", "PUBLIC_URL", "https://pay.example:port"),
        ("work", "OUTBOX_RETRY_SCHEDULE", "1,soon"),
        ("work", "OUTBOX_RETRY_SCHEDULE", ","),
        ("work", "OUTBOX_LEASE_SECONDS", "1e300"),
        ("database", "DATABASE_URL", "postgres://[bad/db"),
        ("work", "OUTBOX_CONCURRENCY", "1.5"),
        ("work", "SWEEP_INTERVAL_SECONDS", "nan"),
        ("work", "PROVIDER_POLL_SECONDS", "-1"),
        ("work", "OUTBOX_LEASE_SECONDS", "20"),
        ("work", "WEBHOOK_TIMEOUT_SECONDS", "60"),
        ("work", "WEBHOOK_ALLOWED_NETWORKS", "10.0.0.0/33"),
        ("work", "REDIS_URL", "hunter2@localhost"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is_repeated(load, subject, name, value):
    with pytest.raises(CannotRun, match=name) as error:
        load(subject, **{name: value})
    assert "hunter2" not in str(error.value)


def test_settings_are_read_as_people_type_them(load):
    work = load(
        "work", OUTBOX_RETRY_SCHEDULE=" 0.5, 2 10,", WEBHOOK_ALLOWED_NETWORKS="10.0.0.0/8, ::1"
    )
    web = load("web", PUBLIC_URL=" HTTPS://Pay.Example/ ", ALLOWED_HOSTS="a.example, b.example")

    assert work["OUTBOX_RETRY_SCHEDULE"] == [0.5, 2, 10]
    assert work["WEBHOOK_ALLOWED_NETWORKS"] == [ip_network("10.0.0.0/8"), ip_network("::1/128")]
    assert web["PUBLIC_URL"] == "https://pay.example"
    assert web["ALLOWED_HOSTS"] == ["pay.example", "a.example", "b.example"]


def test_an_encryption_key_may_be_written_as_openssl_writes_it(load):
    key = b"\xfb\xff" * 16  # Its base64 has both "+" and "/".
    loaded = load("keys", ENCRYPTION_KEYS=base64.b64encode(key).decode())
    assert loaded["ENCRYPTION_KEYS"] == [base64.urlsafe_b64encode(key).decode()]


def test_a_secret_may_start_with_a_dollar(load):
    assert load("keys", SECRET_KEY="$" + "x" * 49)["SECRET_KEY"] == "$" + "x" * 49


def test_a_missing_extra_is_named(load, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda module: None)
    with pytest.raises(CannotRun, match=r"EVENT_BROKER_URL .*paykeel\[rabbitmq\]"):
        load("work", EVENT_BROKER_URL="amqp://localhost")


def test_no_proxy_is_trusted_by_default(load):
    assert load("web", TRUSTED_PROXIES="")["TRUSTED_PROXIES"] == []


@pytest.mark.parametrize(("value", "limit"), [("", 1000), (" 0 ", 0), ("50", 50)])
def test_the_rate_limit_can_be_turned_off(load, value, limit):
    assert load("web", API_RATE_LIMIT=value)["API_RATE_LIMIT"] == limit
