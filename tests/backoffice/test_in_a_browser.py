import pytest

from tests.support.driving import drain
from tests.support.factories import PASSWORD
from tests.support.shop import gift
from tests.support.staff import hire

pytestmark = pytest.mark.browser


def test_support_puts_a_stuck_payment_right(stuck, sandbox, new_page, live_url):
    hire("sam", "support")
    page, asked, errors = new_page(timezone_id="Asia/Tokyo"), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error.message))
    owed = page.locator("#owed-to-shoppers .bo-figure")

    page.goto("/admin/")
    page.get_by_label("Username").fill("sam")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    assert owed.inner_text() == "€30.00"
    assert sandbox.books.taken() == 3000

    page.get_by_role("searchbox", name="Search").fill(" #order-1042 ")
    page.keyboard.press("Enter")
    assert "refused the return of €30.00" in page.locator(".bo-stuck").inner_text()
    assert "JST" in page.locator(".bo-timeline").inner_text()
    assert page.get_by_role("link", name="Repaid by hand").count() == 0

    page.get_by_role("link", name="Replay").click()
    assert "as a new attempt" in page.locator(".bo-preview").inner_text()
    page.get_by_label("Reason").fill("The shopper wrote in")
    page.get_by_role("button", name="Replay").dblclick()
    page.get_by_text("Replayed the return of €30.00.").wait_for()
    drain()

    page.reload()
    assert page.get_by_text("€30.00 went back to the gift card").count() == 1
    assert "by staff:sam" in page.locator(".bo-timeline").inner_text()
    page.goto("/admin/")
    assert owed.inner_text() == "0"
    assert sandbox.books.taken() == 0
    assert [url for url in asked if not url.startswith(live_url)] == errors == []


def test_finance_exports_what_is_on_screen_and_leaves_no_card_number_behind(stuck, shop, page):
    hire("fay", "finance")
    shop.session(gift("6006491234561234"), reference="Still open")
    visited = []
    page.on("request", lambda request: visited.append(request.url))
    page.goto("/admin/payment_sessions/session/")
    page.get_by_label("Username").fill("fay")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()

    page.get_by_label("Money owed").select_option("yes")  # And Filter is not pressed.
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    exported = download.value.path().read_text()
    assert ("Order-1042" in exported, "Still open" in exported) == (True, False)

    page.get_by_role("searchbox", name="Search").fill("6006491234561234")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Still open").click()
    page.go_back()
    assert "may be another card" in page.locator(".bo-note").inner_text()
    assert [url for url in visited if "6006491234561234" in url] == []
