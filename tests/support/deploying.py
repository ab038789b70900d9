"""What the tests of an installed, proxied or spread-out Paykeel share."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin

import pytest
import requests
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from factory import Transformer

from tests.support.commands import eventually
from tests.support.factories import PASSWORD, StaffFactory

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"

slow = pytest.mark.skipif("not config.getoption('--all')", reason="it is slow: add --all")


def succeed(*command, **options):
    """Runs a command that must succeed, and returns its standard output."""
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=600, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wait_until_ready(client, url):
    def is_ready():
        with suppress(requests.ConnectionError):
            return client.get(f"{url}/readyz", timeout=30).ok

    eventually(is_ready, seconds=90)


def assert_styled(client, page):
    """The page has a stylesheet, and every static file that it names is served."""
    assert page.status_code == 200
    files = set(re.findall(r'(?:href|src)="(/static/.*?)"', page.text))
    assert [name for name in files if name.endswith(".css")]
    assert [name for name in files if not client.get(urljoin(page.url, name)).ok] == []


def hidden_fields(html):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', html))


def hire_staff():
    """The login of a new superuser. A real server does not know the tests' quick password hash."""
    hasher = PBKDF2PasswordHasher()
    hashed = Transformer.Force(hasher.encode(PASSWORD, hasher.salt()))
    user = StaffFactory(password=hashed, is_superuser=True)
    return {"username": user.username, "password": PASSWORD}
