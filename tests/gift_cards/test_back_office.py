"""What finance does with gift cards, through the back-office's pages."""

import csv
import io
import re

import pytest

from backoffice import show
from backoffice.models import StaffAction
from payments.ledger.models import GiftCard, GiftCardBatch
from payments.sessions.models import Session
from tests.support.driving import drain
from tests.support.factories import PASSWORD
from tests.support.gift_cards import Cards
from tests.support.shop import Shop, gift
from tests.support.staff import Staff, hire, secret_on, words


@pytest.fixture
def finance(transactional_db):
    return Staff("fay", "finance")


def test_a_batchs_codes_are_downloaded_once(cards, finance):
    typed = {"merchant": cards.shop.id, "count": 3, "amount": "12,50", "currency": "eur"}
    typed |= {"kind": "PROMOTIONAL", "campaign": "=Spring()"}
    asked = finance.confirm(finance.ask("issue-batch"), preview="", **typed)
    assert "3 gift cards of €12.50, which is €37.50 in all" in words(asked)
    assert "Download the codes" in words(finance.confirm(asked, **typed))
    batch = GiftCardBatch.objects.get()

    asked = finance.ask("download-codes", batch.id)
    text = finance.confirm(asked, separator="comma").getvalue().decode("utf-8-sig")

    rows = list(csv.DictReader(io.StringIO(text)))
    assert [cards.check(row["code"]) for row in rows] == [1250] * 3
    assert rows[0]["campaign"] == "'=Spring()"
    assert "already been shown" in words(finance.confirm(asked, separator="semicolon"))
    assert "already been shown" in words(finance.ask("download-codes", cards.batch(1)["id"]))
    assert rows[0]["code"] not in str(list(StaffAction.objects.values()))

    finance.do("disable-campaign", rows[0]["id"])
    assert [cards.check(row["code"]) for row in rows] == [None] * 3


def test_a_card_that_lasts_until_the_last_second_of_9999_can_be_shown_and_changed(finance):
    cards = Cards(Shop(time_zone="Europe/Paris"))
    card = cards.issue(expires_at="9999-12-31T23:59:59Z")
    finance.client.cookies["time_zone"] = "Europe/Paris"

    assert "31 Dec 9999, 23:59:59 UTC" in finance.read("/admin/ledger/giftcard/")
    finance.do("change-gift-card", card["id"], expires_at="")
    assert cards.read(card)["expires_at"] is None


def test_each_payment_shows_its_own_share_of_what_a_dead_card_owes(cards, finance):
    card = cards.issue()
    first, second = (cards.shop.session(gift(card["code"], amount=n)) for n in (1000, 700))
    drain()
    cards.do(card, "disable")
    for session in (first, second):
        cards.shop.post(f"/v1/sessions/{session['id']}/cancel")
        drain()

    def owed():
        listed = finance.read(show.list_url(Session), owed="yes")
        return re.findall(r"(€\S+) disabled gift card", listed)

    assert owed() == ["€7.00", "€10.00"]
    assert "is owed €7.00 on it" in finance.find(second["id"])
    assert cards.shop.refused("POST", "/v1/erasures", {"session": first["id"]})[0] == 409

    cards.do(card, "unload", amount=1200)

    assert owed() == ["€5.00"]
    assert "is owed" not in finance.find(first["id"])


def test_a_dead_cards_money_shows_as_owed_until_it_is_replaced(cards, finance):
    card = cards.issue()
    session = cards.shop.session(gift(card["code"], amount=1000))
    drain()
    finance.do("disable-gift-card", card["id"])
    cards.shop.post(f"/v1/sessions/{session['id']}/cancel")
    drain()
    assert "Owed to shoppers €10.00" in finance.read("/admin/")
    assert "is owed €10.00 on it until finance replaces it" in finance.find(session["id"])
    assert card["last4"] in finance.read(show.list_url(GiftCard), owed="yes")
    assert "€10.00, until the card is replaced" in finance.find(card["id"])

    code = secret_on(finance.confirm(finance.ask("replace-gift-card", card["id"])))

    assert cards.check(code) == 3000
    assert "is owed" not in finance.find(session["id"])
    assert "Nobody is waiting for money" in finance.read("/admin/")
    assert "Replaced, with €30.00 on it" in finance.find(card["id"])


def test_changing_the_campaign_leaves_an_expiry_at_noon_alone(cards, finance):
    card = cards.issue(expires_at="2100-01-01T12:00:00Z")
    page = finance.do("change-gift-card", card["id"], expires_at="2100-01-01", campaign="Spring")
    assert "Changed the campaign of" in page
    assert cards.read(card)["expires_at"] == card["expires_at"]


@pytest.mark.browser
def test_finance_issues_a_batch_and_saves_its_codes_in_a_browser(cards, page):
    hire("fay", "finance")
    page.goto("/admin/")
    page.get_by_label("Username").fill("fay")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("link", name="Gift card batches").click()
    page.get_by_role("link", name="Issue a batch").click()
    typed = {
        "Cards": "2",
        "Amount": "25",
        "Currency": "EUR",
        "Campaign": "Spring",
        "Reason": "Fair",
    }
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Kind").select_option("PROMOTIONAL")
    page.get_by_role("button", name="Update the preview").click()
    page.get_by_role("button", name="Issue a batch").click()
    page.get_by_role("link", name="Download the codes").click()
    page.get_by_label("Reason").fill("For the printer")
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download the codes").click()

    rows = list(csv.DictReader(io.StringIO(saved.value.path().read_text("utf-8-sig"))))
    assert [cards.check(row["code"]) for row in rows] == [2500, 2500]
