"""What happens at the provider, as finance and support see it."""

import csv
import html
import io
import re
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from backoffice import records, show
from outbox.db import units
from payments.providers import accounts, feeds
from payments.providers.models import Discrepancy
from payments.sessions.models import Dispute, Refund, Session
from tests.support.driving import drain
from tests.support.operating import breaches
from tests.support.shop import card, gift
from tests.support.staff import words

DAY = 86400


@pytest.fixture
def follow(clock):
    def read_the_feeds():
        clock.shift(301)
        feeds.sweep(100)
        drain()

    return read_the_feeds


def pay(shop, *legs, **terms):
    session = shop.pay(*legs or (gift(amount=3000), card()), **terms)
    drain()
    session = shop.reload(session)
    return session, session["legs"][-1]["provider_reference"]


@pytest.fixture
def unreported(shop):
    """A paid session, at a provider that reports nothing."""
    with units.begin("test") as unit:
        accounts.change_settings(unit, shop.providers["cards"].id, {"features": []})
    return pay(shop)[0]


def test_a_chargeback_is_told_from_its_opening_to_its_end(shop, sandbox, admin, follow):
    session, payment = pay(shop, reference="Order-7")
    theirs = sandbox.books.outside.dispute(payment, 5000, reason="not_received", respond_in=2 * DAY)
    follow()
    dispute = Dispute.objects.get()

    response = admin.search("Order-7")
    page = words(response)
    assert "What has come back? €50.00 paid by the card is disputed. The bank has taken it" in page
    assert "Give evidence for the dispute of €50.00 on the provider's page" in page
    assert f'href="{html.escape(dispute.url)}" target="_blank"' in response.text
    assert "Dispute of €50.00: created" in page
    assert "That leaves €0.00" in (asked := words(admin.ask("refund", session["id"])))
    assert "Refund €50.00 of" in asked
    for typed in (dispute.id, f" {theirs.reference.upper()} "):
        assert "Where is the money? €50.00 paid by the card is disputed" in admin.find(typed)
    assert "Its provider reports it" in words(admin.ask("amend-dispute", dispute.id))

    sandbox.books.outside.update_dispute(theirs.reference, "lost")
    follow()
    page = admin.find("Order-7")
    assert "€50.00 went back to the card by a dispute that the merchant lost" in page
    assert "Nothing. It is finished." in page
    sandbox.books.outside.update_dispute(theirs.reference, "won")
    follow()
    assert "What has come back? Nothing. A dispute of €50.00" in admin.find("Order-7")


def test_disputes_are_listed_paged_and_exported_by_deadline(
    shop, sandbox, admin, follow, monkeypatch
):
    monkeypatch.setattr(records, "PAGE_SIZE", 2)
    _, payment = pay(shop)
    for amount, days in ((300, 9), (100, 1), (500, 2), (200, 5), (400, 3)):
        last = sandbox.books.outside.dispute(payment, amount, respond_in=days * DAY)
    sandbox.books.outside.update_dispute(last.reference, "won")
    follow()
    Dispute.objects.filter(amount=500).update(respond_by=None)

    first = admin.get(url := show.list_url(Dispute))
    later = admin.get(url + html.unescape(re.search(r'rel="next" href="(.*?)"', first.text)[1]))
    assert re.findall(r"€(\d)", words(first) + words(later)) == list("1235")
    assert re.findall(r"€(\d)", admin.read(url, show="WON")) == ["4"]

    def exported(model, **query):
        lines = admin.get(show.list_url(model), export="comma", **query).streaming_content
        return list(csv.DictReader(io.StringIO(b"".join(lines).decode("utf-8-sig"))))

    assert [row["amount"] for row in exported(Dispute)] == ["1.00", "2.00", "3.00", "5.00"]
    withheld = sum(float(row["amount_withheld"]) for row in exported(Dispute, show="all"))
    assert withheld * 100 == sandbox.books.disputed() == 1100
    assert exported(Session)[0]["amount_disputed"] == "11.00"


def test_outside_acts_are_not_passed_off_as_ours(shop, sandbox, admin, follow):
    refunded, payment = pay(shop)
    shop.post(
        f"/v1/sessions/{refunded['id']}/refunds", {"amount": 1000, "leg": refunded["legs"][1]["id"]}
    )
    sandbox.books.outside.refund(payment, 2500)
    captured, payment = pay(shop, gift("gift_3000_b", amount=3000), card(), capture="manual")
    sandbox.books.outside.capture(payment, 4000)
    released, payment = pay(shop, gift("gift_3000_c", amount=3000), card(), capture="manual")
    sandbox.books.outside.release(payment)
    follow()

    page = admin.find(refunded["id"])
    assert (
        "€10.00 was refunded to the card. €25.00 was refunded to the card at the provider" in page
    )
    assert "Outside refund of €25.00: succeeded" in page
    page = admin.find(captured["id"])
    assert "and €40.00 from the card. The other €30.00 was not captured." in page
    assert "The card was captured at the provider, and not by Paykeel." in page
    page = admin.find(released["id"])
    assert "€30.00 went back to the gift card" in page
    assert "The hold of €70.00 on the card ended at the provider." in page
    assert "did not pay: the hold lapsed, or was released at the provider." in page
    assert 'bo-bad" aria-hidden="true">sync_alt' not in admin.search(refunded["id"]).text


def test_the_queues_are_read_through_their_partial_indexes(shop, admin):
    pay(shop)
    for url, index in (
        (show.list_url(Dispute), "dispute_deadline"),
        (show.list_url(Dispute, show="due_soon"), "dispute_deadline"),
        (show.list_url(Session, overpaid="yes"), "session_overpaid"),
        (show.list_url(Discrepancy), "discrepancy_open"),
    ):
        with CaptureQueriesContext(connection) as queries:
            admin.read(url)
        (listing,) = (query["sql"] for query in queries if "LIMIT 51" in query["sql"])
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL enable_seqscan = off")
            cursor.execute(f"EXPLAIN {listing.rpartition(';')[2]}")
            assert index in str(cursor.fetchall())


def test_an_overpayment_is_closed_and_a_further_one_reopens_it(shop, sandbox, team, follow):
    session, payment = pay(shop, card())
    shop.post(f"/v1/sessions/{session['id']}/refunds")
    drain()
    first, finance = sandbox.books.outside.dispute(payment, 4000), team["finance"]
    follow()
    assert "that is €40.00 more than the shopper paid" in finance.find(session["id"])
    assert "Overpaid to shoppers €40.00" in finance.read("/admin/")
    assert team["support"].ask("close-overpayment", session["id"]).status_code == 403

    assert "Closed an overpayment of €40.00" in finance.do("close-overpayment", session["id"])
    assert "Overpaid to shoppers" not in finance.read("/admin/")
    second = sandbox.books.outside.dispute(payment, 500)
    follow()
    assert "Overpaid to shoppers €5.00" in finance.read("/admin/")

    for dispute in (first, second):
        sandbox.books.outside.update_dispute(dispute.reference, "won")
    follow()
    assert "€40.00 that finance closed as overpaid no longer is" in finance.find(session["id"])


def test_finance_records_a_dispute_and_amends_it(shop, unreported, team):
    finance, leg = team["finance"], unreported["legs"][1]["id"]
    finance.client.cookies["time_zone"] = "Europe%2FParis"
    day = (timezone.now() + timedelta(days=2)).date()
    terms = {"leg": leg, "reference": " CB-1 ", "status": "OPEN", "respond_by": day, "claim": "<b>"}

    def enter(name, target, **fields):
        previewed = finance.confirm(finance.ask(name, target), preview="1", **fields)
        return words(previewed), words(finance.confirm(previewed, **fields))

    assert team["support"].ask("record-dispute", unreported["id"]).status_code == 403
    assert (
        "Write an amount like"
        in enter("record-dispute", unreported["id"], **terms, amount="1,000")[1]
    )
    preview, done = enter("record-dispute", unreported["id"], **terms, amount="700,00")
    assert "Check the amount: that makes €700.00 back, and this tender paid €70.00." in preview
    assert "23:59:59 CE" in preview
    assert "Recorded a dispute of €700.00 (CB-1)." in done
    enter("record-dispute", unreported["id"], **terms | {"reference": "cb-1"}, amount="5")
    dispute = Dispute.objects.get()

    done = enter("amend-dispute", dispute.id, amount="70", status="LOST", respond_by=day)[1]
    assert "Amended the dispute CB-1: €70.00, lost." in done
    seen = shop.reload(unreported)
    assert (seen["amount_disputed"], seen["amount_refundable"], seen["amount_overpaid"]) == (
        7000,
        3000,
        0,
    )
    assert Dispute.objects.get().respond_by == dispute.respond_by
    assert "Amended the dispute CB-1" in finance.find(unreported["id"])
    assert breaches() == []


def test_finance_records_an_outside_refund_and_takes_it_back(shop, sandbox, unreported, admin):
    fields = {"leg": unreported["legs"][1]["id"], "amount": "20", "reference": "RF-1"}
    asked = admin.confirm(
        admin.ask("record-outside-refund", unreported["id"]), preview="1", **fields
    )
    admin.confirm(asked, **fields)
    page = words(admin.confirm(asked, **fields))
    drain()
    assert "Not done again" in page
    assert "outside Paykeel, entered by hand" in page
    assert (shop.reload(unreported)["amount_refunded"], sandbox.books.refunded()) == (2000, 0)

    admin.do("fail-outside-refund", Refund.objects.get().id)
    assert "€20.00 is still owed to the shopper" in admin.find(unreported["id"])
    assert "Nothing. It is finished." in admin.do("waive-refund", unreported["id"])
    assert (shop.reload(unreported)["amount_refunded"], breaches()) == (0, [])


def test_a_hand_entry_that_the_provider_lacks_is_listed_until_it_is_closed(shop, team):
    session, finance = pay(shop)[0], team["finance"]
    fields = {"leg": session["legs"][1]["id"], "amount": "20", "reference": "RF-1"}
    asked = finance.confirm(
        finance.ask("record-outside-refund", session["id"]), preview="1", **fields
    )
    finance.confirm(asked, **fields)
    drain()
    found = Discrepancy.objects.get()

    assert "Discrepancies 1" in finance.read("/admin/")
    assert f"Finance has to look into this: {found.detail}" in finance.find(session["id"])
    assert team["support"].ask("close-discrepancy", found.id).status_code == 403
    page = finance.do("close-discrepancy", found.id, reason="It was a cheque")
    assert "by finance: It was a cheque" in page
    assert found.detail not in finance.read(show.list_url(Discrepancy))
    assert found.detail in finance.read(show.list_url(Discrepancy), show="closed")
    assert "Nothing. It is finished." in finance.find(session["id"])


def test_support_asks_a_provider_that_is_down_and_then_up(shop, sandbox, team, clock):
    (session, payment), support = pay(shop, card()), team["support"]
    sandbox.books.outside.refund(payment, 1500)
    sandbox.faults.add("error", on="movements")

    assert "Queued a check of the card" in support.do("read-movements", session["id"])
    drain()
    page = support.find(session["id"])
    assert "is failing. Paykeel tries the check for outside refunds and disputes again" in page
    assert "Provider “cards” (reading) 1 retrying" in support.read("/admin/")
    clock.shift(60)
    drain()
    assert "€15.00 was refunded to the card at the provider" in support.find(session["id"])


def test_finance_is_warned_of_a_dispute_that_may_be_for_the_refund(shop, sandbox, admin, follow):
    session, payment = pay(shop, card())
    sandbox.books.decline_next("refund")
    shop.post(f"/v1/sessions/{session['id']}/refunds", {"amount": 3000})
    drain()
    sandbox.books.outside.dispute(payment, 3000)
    follow()
    assert "or a lost dispute covers it." in words(admin.search(session["id"]))
    preview = words(admin.ask("refund-again", session["id"]))
    assert "€30.00 is disputed. If that was for this refund" in preview
