"""A wheel, installed in a clean environment outside the checkout."""

import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from demo.postgres.guard import Guarded
from tests.support.commands import environment
from tests.support.deploying import (
    ROOT,
    assert_styled,
    hidden_fields,
    hire_staff,
    slow,
    succeed,
    wait_until_ready,
)
from tests.support.loopback import free_port, new_client

pytestmark = slow

PACKAGES = ["backoffice", "config", "demo", "intents", "ops", "outbox", "payments", "webhooks"]


def test_the_wheel_is_whole_plays_the_tour_and_serves_its_pages(outside, shop):
    """One story, because installing takes most of a minute."""
    succeed(sys.executable, "-m", "venv", outside / "venv")
    pip, paykeel = outside / "venv/bin/pip", outside / "venv/bin/paykeel"
    succeed(pip, "wheel", "--no-deps", "--wheel-dir", outside, ROOT)
    (wheel,) = outside.glob("*.whl")
    assert files_left_out(wheel) == []
    succeed(pip, "install", "--constraint", ROOT / "constraints.txt", wheel)

    nothing_set = {"PATH": "/usr/bin:/bin", "PAYKEEL_HOME": str(outside / "home")}
    tour = succeed(paykeel, "demo", "--exit", "--port=0", cwd=outside, env=nothing_set)
    assert "The tour went as it should." in tour

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    serving = Guarded(
        [paykeel, "serve", f"--bind=127.0.0.1:{port}", "--workers=1"],
        log=sys.stderr,
        cwd=outside,
        env=environment({"PUBLIC_URL": url, "PYTHONPATH": None}),
    )
    try:
        visit_the_pages(url, shop)
    finally:
        serving.stop()


@pytest.fixture
def outside():
    with tempfile.TemporaryDirectory(prefix="paykeel-wheel-") as folder:
        Path(folder).chmod(0o755)  # As root, the demo's database runs as nobody.
        yield Path(folder)


def files_left_out(wheel):
    tracked = succeed("git", "ls-files", *PACKAGES, "templates", cwd=ROOT).splitlines()
    wanted = {f"config/{name}" if name.startswith("templates/") else name for name in tracked}
    with zipfile.ZipFile(wheel) as archive:
        return sorted(wanted - set(archive.namelist()))


def visit_the_pages(url, shop):
    client = new_client()
    wait_until_ready(client, url)
    assert_styled(client, client.get(f"{url}/docs"))

    login = client.get(f"{url}/admin/")
    assert_styled(client, login)
    form = hidden_fields(login.text) | hire_staff()
    dashboard = client.post(login.url, form)
    assert dashboard.url == f"{url}/admin/"
    assert_styled(client, dashboard)

    _, path = shop.session(checkout={})["checkout_url"].split("/checkout/")
    checkout = client.get(f"{url}/checkout/{path}", headers={"Accept-Language": "fr"})
    assert_styled(client, checkout)
    assert "Numéro de carte cadeau" in checkout.text
