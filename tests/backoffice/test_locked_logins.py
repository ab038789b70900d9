"""Getting in while others guess, being unlocked, and being logged out."""

import pytest
from django.core.management import call_command
from django.test import Client

from backoffice import login
from backoffice.models import StaffAction
from tests.backoffice.test_access import enter, is_in, log_in
from tests.support.factories import PASSWORD
from tests.support.staff import Staff, hire, secret_on, words

pytestmark = pytest.mark.usefixtures("transactional_db")


def attempt(browser, name="sam", password=PASSWORD, address="127.0.0.1"):
    form = {"username": name, "password": password}
    return browser.post("/admin/login/", form, REMOTE_ADDR=address, follow=True)


def guess(times, browser=None, *, addresses=1):
    for n in range(times):
        page = attempt(browser or Client(), password="wrong", address=f"192.0.2.{n % addresses}")
    return page


@pytest.fixture
def sam():
    return hire("sam", "support")


@pytest.fixture
def known(sam):
    """A browser in which sam has logged in, and out."""
    browser, _ = log_in("sam")
    browser.post("/admin/logout/")
    return browser


@pytest.fixture
def https(settings, clock):
    settings.PUBLIC_URL = "https://pay.example"


def test_a_login_that_names_no_page_lands_on_the_dashboard(sam):
    page = attempt(Client())

    assert (page.status_code, page.request["PATH_INFO"]) == (200, "/admin/")


def test_a_known_browser_gets_in_while_twenty_addresses_guess(known):
    guess(100, addresses=20)

    assert attempt(Client(), address="198.51.100.1").status_code == 429
    attempt(known, name="SAM", address="192.0.2.3")  # From a guesser's own address, too.
    assert is_in(known)


def test_a_known_browser_cannot_guess_without_end_or_lock_out_another(known, monkeypatch):
    monkeypatch.setattr("backoffice.login.TRIES_PER_BROWSER", 8)
    other, _ = log_in("sam")
    other.post("/admin/logout/")

    assert guess(6, known).status_code == 429
    guess(4, known, addresses=4)
    assert attempt(known, address="198.51.100.1").status_code == 429

    attempt(other)
    assert is_in(other)


def test_a_browser_is_known_only_for_its_own_name_and_after_every_step(https, sam):
    hire("kim", "support")
    kims, page = log_in("kim")
    enter(kims, secret_on(page))
    kims.post("/admin/logout/")
    password_only, _ = log_in("sam")
    password_only.post("/admin/second-factor/", {"leave": ""})

    guess(5)

    for browser in (kims, password_only):
        assert attempt(browser, address="192.0.2.0").status_code == 429


@pytest.mark.parametrize("addresses", [1, 5])
def test_an_administrator_unlocks_a_login(admin, sam, monkeypatch, addresses):
    monkeypatch.setattr("backoffice.login.TRIES_PER_NAME", 5)
    assert "not locked" in words(admin.ask("unlock-login", sam.pk))
    guess(5, addresses=addresses)
    assert "sam Locked" in admin.read("/admin/auth/user/")

    assert "Unlocked the login of sam" in admin.do("unlock-login", sam.pk)

    assert attempt(Client(), address="192.0.2.0").status_code == 200
    assert "sam Active" in admin.read("/admin/auth/user/")


def test_an_operator_unlocks_a_superuser_who_gave_wrong_codes(https):
    hire("root", is_superuser=True)
    browser, page = log_in("root")
    enter(browser, key := secret_on(page))
    browser, _ = log_in("root")
    for _ in range(5):
        enter(browser, key, drift=99)

    call_command("unlock_login", "Root")

    enter(browser, key, drift=1)
    assert is_in(browser)
    assert StaffAction.objects.get().actor == "operator"


def test_codes_refused_by_a_clock_that_ran_ahead_lock_nobody_once_it_is_right(https, sam, clock):
    browser, page = log_in("sam")
    enter(browser, key := secret_on(page))
    clock.shift(3 * 3600)
    browser, _ = log_in("sam")
    for _ in range(5):
        enter(browser, key, drift=-360)  # The phone's clock is right.
    assert login.locked([sam]) == [sam]

    clock.shift(-3 * 3600)

    assert login.locked([sam]) == []
    enter(browser, key, drift=1)
    assert is_in(browser)


def test_a_login_does_not_survive_being_turned_off_and_on(admin):
    sam, kim = Staff("sam", "support"), Staff("kim", "support")

    admin.do("change-roles", sam.user.pk, roles=["support"])
    admin.do("change-roles", sam.user.pk, roles=["support"], active="on")

    assert (is_in(sam.client), is_in(kim.client)) == (False, True)


def test_a_login_at_the_code_page_does_not_survive_a_reset(https, sam):
    browser, page = log_in("sam")
    enter(browser, secret_on(page))
    waiting, _ = log_in("sam")

    call_command("reset_second_factor", "sam")

    assert waiting.get("/admin/second-factor/").get("Location") == "/admin/login/"
