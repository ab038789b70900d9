"""Acting as a shop's staff or a bank: through the books, the controls and the dashboard."""

import json

import pytest
import requests

from payments.sandbox.records import BadRequest, Totals


@pytest.fixture
def books(sandbox):
    return sandbox.books


@pytest.fixture
def post(sandbox):
    with requests.Session() as http:
        http.trust_env = False
        http.headers["Authorization"] = f"Bearer {sandbox.secret}"
        yield lambda path, **body: http.post(sandbox.url + path, **body)


def test_outside_acts_keep_the_totals_and_make_no_violation_of_the_callers(books, shop):
    hold = shop.open("authorize", "card_ok")
    capture = books.outside.capture(hold["key"], 600)
    assert shop.follow("capture", hold)["code"] == "already_captured"
    refund = books.outside.refund(hold["key"], 500, pending=True)
    assert books.totals() == Totals(taken=600)
    books.settle(refund.reference)
    ours = shop.follow("refund", hold, 200, original_reference=capture.reference)
    assert ours["code"] == "amount_too_large"
    dispute = books.outside.dispute(hold["key"], status="inquiry")
    assert books.totals() == Totals(taken=100, refunded=500)
    books.take_back(refund.reference)
    books.outside.update_dispute(dispute.reference, "lost", amount=700)
    assert books.totals() == Totals(taken=600, disputed=700)

    debit = shop.open("debit", "gift_3000")
    books.outside.refund(debit["key"], 100)
    assert shop.follow("cancel", debit)["code"] == "already_refunded"
    assert (books.balance("gift_3000"), books.violations) == (2100, [])


def test_a_callers_own_mistake_is_still_a_violation(books, shop):
    debit = shop.open("debit", "gift_3000")
    books.outside.refund(debit["key"], 100)
    shop.follow("refund", debit, 1001)
    assert "amount_too_large" in books.violations.pop()


def test_what_no_provider_would_allow_is_refused(books, shop):
    hold, debit = shop.open("authorize", "card_ok"), shop.open("debit", "gift_3000")
    for action, payment, amount in (
        ("refund", hold, None),
        ("dispute", hold, None),
        ("capture", hold, 1001),
        ("release", debit, None),
        ("refund", debit, 0),
        ("refund", debit, "5"),
        ("win", debit, None),
    ):
        with pytest.raises(BadRequest):
            books.outside.act(action, payment["key"], amount, notify=True)
    assert books.totals() == Totals(taken=1000, held=1000)


def test_the_controls_notify_about_the_payment_unless_told_not_to(sandbox, shop, post, receiver):
    sandbox.notifier.enabled = True
    debit = shop.open("debit", "gift_3000", notify_url=receiver.url)
    post("/control/refund", json={"key": debit["key"], "amount": 100, "notify": False})
    dispute = post("/control/dispute", json={"key": debit["reference"]}).json()
    post("/control/lose", json={"key": dispute["reference"]})
    sandbox.notifier.flush()
    assert [json.loads(it.body) for it in receiver.received] == [{"key": debit["key"]}] * 2
    assert sandbox.books.totals() == Totals(taken=900, refunded=100, disputed=1000)


def test_the_dashboard_refuses_bad_amounts_and_a_second_click(books, shop, post):
    debit = shop.open("debit", "gift_3000_<b>")
    path, form = f"/dashboard/{debit['reference']}", {"action": "refund", "seen": "0"}
    for amount in ("0", "-1", "1.005", "1,000", "ten", "1e2", "9" * 5000):
        assert "write an amount" in post(path, data=form | {"amount": amount}).text
    assert "the most is €10.00" in post(path, data=form | {"amount": "10.01"}).text
    clicks = [post(path, data=form | {"amount": " 2,5 "}) for _ in range(2)]
    assert ([it.status_code for it in clicks], books.refunded()) == ([200, 400], 250)
    assert "<b>" not in clicks[0].text
    assert post("/dashboard/sbx_other").status_code == 404


@pytest.mark.browser
def test_the_dashboard_in_a_browser(sandbox, books, shop, browser):
    hold, other = (shop.open("authorize", "card_ok", 10000) for _ in range(2))
    page = browser.new_page()

    def press(name, amount=""):
        page.get_by_label("Amount").fill(amount)
        with page.expect_navigation():
            page.get_by_role("button", name=name).click()

    page.goto(sandbox.url)
    page.get_by_role("link", name=other["reference"]).click()
    press("Release")
    page.get_by_role("link", name="All payments").click()
    page.get_by_role("link", name=hold["reference"]).click()
    press("Capture", "80")
    press("Refund", "30,00")
    press("Dispute", "50")
    press("Lose")
    assert books.totals() == Totals(taken=5000, refunded=3000, disputed=5000)
    press("Win")
    press("Fail")
    assert books.totals() == Totals(taken=8000)
