"""`serve` behind a real nginx, with deploy/nginx.conf and a certificate made for the test."""

import base64
import re
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
from django_otp.oath import totp
from requests.adapters import HTTPAdapter

from demo.postgres.guard import Guarded
from payments.checkout import guessing
from tests.support.commands import eventually, program, started
from tests.support.deploying import (
    DEPLOY,
    assert_styled,
    hidden_fields,
    hire_staff,
    slow,
    succeed,
    wait_until_ready,
)
from tests.support.driving import drain
from tests.support.loopback import free_ports, new_client

pytestmark = slow

SCRATCH = " ".join(
    f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
)
MAIN = f"daemon off; pid pid; events {{}} http {{ access_log off; {SCRATCH} include site.conf; }}"


class Proxy:
    def __init__(self, folder):
        self.folder = folder
        self.port, self.plain_port, self.upstream = free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"

    def configure(self):
        site = (DEPLOY / "nginx.conf").read_text()
        for theirs, ours in {
            "127.0.0.1:8000": f"127.0.0.1:{self.upstream}",
            "listen 80": f"listen 127.0.0.1:{self.plain_port}",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "pay.example": "127.0.0.1",
            "/etc/ssl/paykeel": self.folder,
            "/var/log/nginx": self.folder,
        }.items():
            assert theirs in site
            site = site.replace(theirs, str(ours))
        (self.folder / "site.conf").write_text(site)
        (self.folder / "nginx.conf").write_text(MAIN)
        request = (
            "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out certificate.pem "
            "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        succeed(program("openssl"), *request.split(), cwd=self.folder)

    def client(self, address="127.0.0.2"):
        """A caller at another loopback address than the proxy's."""
        client, adapter = new_client(), HTTPAdapter()
        adapter.init_poolmanager(1, 1, source_address=(address, 0))
        client.mount("https://", adapter)
        client.verify = str(self.folder / "certificate.pem")
        return client

    def merchant(self, shop):
        client = self.client()
        client.headers["Authorization"] = f"Bearer {shop.api_key}"
        return client

    def open_checkout(self, shop):
        created = self.merchant(shop).post(
            f"{self.url}/v1/sessions",
            json={"amount": 10000, "currency": "EUR", "checkout": {}},
            headers={"Idempotency-Key": str(uuid.uuid4())},
        )
        assert created.status_code == 201, created.text
        return created.json()


@pytest.fixture(scope="module")
def proxy(django_db_setup):
    if sys.platform != "linux":
        pytest.skip("it needs Linux's many loopback addresses")
    with tempfile.TemporaryDirectory(prefix="paykeel-nginx-") as folder:
        proxy = Proxy(Path(folder))
        proxy.folder.chmod(0o755)  # As root, nginx's workers run as nobody.
        proxy.configure()
        command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        nginx = Guarded(command, log=sys.stderr)
        serve = ["serve", f"--bind=127.0.0.1:{proxy.upstream}", "--workers=1"]
        settings = {"PUBLIC_URL": proxy.url, "TRUSTED_PROXIES": "127.0.0.1/32"}
        try:
            with started(*serve, **settings, METRICS_TOKEN="token"):
                wait_until_ready(proxy.client(), proxy.url)
                yield proxy
        finally:
            nginx.stop()


def test_paging_links_lead_back_through_the_proxy(proxy, shop):
    made = [shop.session()["id"] for _ in range(3)]
    merchant = proxy.merchant(shop)

    first = merchant.get(f"{proxy.url}/v1/sessions?limit=2")
    assert first.headers["Strict-Transport-Security"] == "max-age=31536000"
    assert first.json()["next"].startswith(f"{proxy.url}/v1/sessions?")
    second = merchant.get(first.json()["next"]).json()
    assert second["previous"].startswith(f"{proxy.url}/v1/sessions?")
    assert [it["id"] for it in first.json()["results"] + second["results"]] == made[::-1]


def test_a_large_body_gets_the_apis_own_error(proxy, shop):
    answer = proxy.merchant(shop).post(
        f"{proxy.url}/v1/sessions",
        json={"reference": "x" * 300_000},
        headers={"Idempotency-Key": "large"},
    )
    assert (answer.status_code, answer.json()["code"]) == (413, "too_large")


def test_plain_http_is_redirected_and_metrics_stay_inside(proxy):
    plain = new_client().get(f"http://127.0.0.1:{proxy.plain_port}/docs", allow_redirects=False)
    assert plain.headers["Location"] == "https://127.0.0.1/docs"

    token = {"Authorization": "Bearer token"}
    assert proxy.client().get(f"{proxy.url}/metrics", headers=token).status_code == 404
    assert new_client().get(f"http://127.0.0.1:{proxy.upstream}/metrics", headers=token).ok


def test_staff_log_in_with_csrf_checks_and_secure_cookies(proxy, transactional_db):
    browser, here = proxy.client(), {"Origin": proxy.url}
    login = browser.get(f"{proxy.url}/admin/")
    assert_styled(browser, login)
    form = hidden_fields(login.text) | hire_staff()

    assert browser.post(login.url, form, headers={"Origin": "https://x.example"}).status_code == 403
    invitation = browser.post(login.url, form, headers=here)
    key = base64.b32decode(re.search(r'id="key">(\w+)<', invitation.text)[1])
    form = hidden_fields(invitation.text) | {"code": f"{totp(key):06}"}
    dashboard = browser.post(invitation.url, form, headers=here)

    assert (dashboard.status_code, dashboard.url) == (200, f"{proxy.url}/admin/")
    assert {it.name for it in browser.cookies if it.secure} >= {"csrftoken", "sessionid"}


def test_a_shopper_pays_and_the_log_keeps_their_address_secret(proxy, shop, sandbox):
    session = proxy.open_checkout(shop)
    url, browser = session["checkout_url"], proxy.client()
    assert url.startswith(f"{proxy.url}/checkout/")
    assert_styled(browser, browser.get(url))

    assert browser.post(url, {"do": "add", "legs": 0, "number": "gift_10000"}).url.startswith(url)
    drain()
    last = browser.post(url, hidden_fields(browser.get(url).text) | {"do": "pay"})
    drain()

    assert (shop.reload(session)["status"], sandbox.books.taken()) == ("COMPLETED", 10000)
    log = proxy.folder / "paykeel.log"
    eventually(lambda: last.headers["X-Request-Id"] in log.read_text())
    assert session["id"] not in log.read_text()


def test_gift_card_guesses_are_counted_by_the_shoppers_real_address(proxy, shop):
    def guess(browser, url, **headers):
        form = {"do": "add", "legs": 0, "number": "6006490000"}
        return browser.post(url, form, headers=headers).text

    guesser = proxy.client("127.0.0.2")
    for tries in range(guessing.PER_ADDRESS):
        if tries % 10 == 0:
            url = proxy.open_checkout(shop)["checkout_url"]
        assert "could not find" in guess(guesser, url)

    url = proxy.open_checkout(shop)["checkout_url"]
    assert "Too many gift card" in guess(guesser, url, **{"X-Forwarded-For": "192.0.2.7"})
    assert "could not find" in guess(proxy.client("127.0.0.3"), url)
