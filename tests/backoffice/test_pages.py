import re

import pytest
from django.contrib import admin as django_admin
from django.utils import timezone

from backoffice import records, show, tallies
from backoffice.models import SessionTally
from payments.sessions.models import Session
from tests.support.database import RoundTrips
from tests.support.deploying import slow
from tests.support.driving import drain
from tests.support.shop import card, gift
from tests.support.staff import Staff, words
from tests.support.wallets import p2p


def every_page():
    """The dashboard, each list, and the page of every record."""
    yield "/admin/"
    for model, page in django_admin.site._registry.items():
        yield show.list_url(model)
        yield from (show.page_url(model, row.pk) for row in page.rows().order_by("pk")[:6])


@pytest.fixture(autouse=True)
def _registered():
    import config.urls  # noqa: F401


def test_no_page_shows_a_secret_runs_markup_or_loads_from_elsewhere(world, admin, sandbox):
    admin.do("freeze", world.payer, reason="<img src=x>")
    hidden = [
        world.shop.api_key,
        world.endpoint["secret"],
        world.gift_card["code"],
        world.paid["checkout_url"].rpartition("/")[2],
        sandbox.secret,
        admin.user.password,
        *("hush-hush", "gift_3000_4417", "gift_undo_declined", "payout_unreachable", "gAAAA"),
    ]
    escaped = 0
    for url in every_page():
        response = admin.get(url)
        assert response.status_code == 200, url
        assert [secret for secret in hidden if secret in response.text] == [], url
        assert "<img src=x" not in response.text, url
        assert not re.search(r'(src|href)="(https?:)?//', response.text), url
        escaped += "&lt;img src=x" in response.text
    assert escaped > 5


def test_not_even_a_superuser_adds_edits_or_deletes_a_record(stuck):
    root = Staff("root", is_superuser=True)
    for model in django_admin.site._registry:
        assert root.client.post(f"{show.list_url(model)}add/").status_code == 403
        assert root.client.post(f"{show.list_url(model)}1/delete/").status_code == 403
    page = show.page_url(Session, stuck["id"])
    chosen = {"action": "delete_selected", "_selected_action": stuck["id"], "post": "yes"}

    assert root.client.post(page, {"amount": 1}).status_code == 403
    assert root.client.post(page.replace("change", "delete"), chosen).status_code == 403
    root.client.post(show.list_url(Session), chosen)
    assert Session.objects.get().amount == 10000


@slow
def test_the_number_of_queries_does_not_grow_with_the_rows(world, admin, wallets):
    def queries(url):
        with RoundTrips() as captured:
            admin.read(url)
        counts = [q["sql"] for q in captured if "COUNT(*)" in q["sql"]]
        assert all("'DEAD'" in sql for sql in counts), url  # Those are counted from an index.
        return len(captured)

    lists = [show.list_url(model) for model in django_admin.site._registry]
    urls = ["/admin/", *lists, "/admin/do/replay/?cause=refused"]
    urls += [show.page_url(Session, world.paid["id"]), admin.search("7k2p").redirect_chain[0][0]]
    world.shop.pay(gift("gift_undo_declined_3000_a7K2P"), card("card_decline"))
    admin.do("freeze", world.payee)
    drain()
    before = {url: queries(url) for url in urls}

    for n in range(3):
        world.shop.pay(gift(f"gift_undo_declined_3000_b{n}7K2P"), card("card_decline"))
        world.shop.post(f"/v1/sessions/{world.paid['id']}/refunds", {"amount": 100})
        wallets.start(p2p(wallets.open(500), wallets.open(), 100))
        wallets.gift_card()
        wallets.fee(wallets.open(), fixed=1)
        Staff(f"extra-{n}", "viewer")
    drain()

    assert {url: queries(url) for url in urls} == before
    assert max(before.values()) <= 30


def test_a_stuck_payment_explains_itself_in_the_viewers_zone(stuck, admin):
    admin.client.cookies["time_zone"] = "Asia%2FTokyo"
    page = admin.find("Order-1042")

    assert "Yes: €30.00 from the gift card ending 7K2P, but the order is not paid." in page
    assert "€30.00 is still owed to the shopper" in page
    assert "Provider “gifts” refused the return of €30.00" in page
    assert " JST" in page
    assert " UTC" not in page

    admin.do("replay", f"cancel:{stuck['legs'][0]['id']}")
    drain()
    page = admin.find("Order-1042")
    assert "€30.00 went back to the gift card ending 7K2P." in page
    assert "Nothing. It is finished." in page
    order = ["Debit of €30.00: succeeded", "Return of €30.00: declined", "by staff:ada"]
    places = [page.index(text) for text in [*order, "Return of €30.00: succeeded"]]
    assert places == sorted(places)


def test_a_payment_in_doubt_does_not_claim_that_nothing_was_taken(shop, admin, settings):
    settings.OUTBOX_RETRY_SCHEDULE = [3600]
    session = shop.pay(gift("gift_silent_3000", amount=3000), card())
    drain()

    page = admin.find(session["id"])
    assert "The provider has not confirmed €30.00 from the gift card" in page
    assert "Paykeel tries the debit of €30.00 again on" in page
    assert "Provider “gifts” 1 retrying" in admin.read("/admin/")


def test_an_intent_says_what_it_waits_for(world, admin):
    held, unknown = admin.find(world.held), admin.find(world.unknown)

    assert "Not yet. €600.00 is reserved" in held
    assert "Over the limit of €500.00 per transaction" in held
    assert "Not known: the bank may have paid it" in unknown
    assert "The payout of €20.00 is stuck" in unknown


def test_the_charts_are_the_same_whoever_counts(shop, admin, clock, monkeypatch):
    shop.pay(card())
    shop.pay(card("card_decline"))
    late = shop.session(card(), amount=5000, expires_in=86400)
    drain()
    assert "Paid in EUR €100.00" in (live := admin.read("/admin/"))
    assert "Success rate 50.0%" in live

    monkeypatch.setattr(tallies, "MAX_UNTALLIED", 1)
    assert "not counted yet" in admin.read("/admin/")
    monkeypatch.setattr(tallies, "MAX_UNTALLIED", 3)
    clock.shift(1800)
    tallies.sweep(100)
    assert sum(tally.undecided for tally in SessionTally.objects.all()) == 1
    assert "Success rate 50.0%" in (tallied := admin.read("/admin/"))
    assert "not counted yet" not in tallied

    shop.post(f"/v1/sessions/{late['id']}/submit")
    drain()
    assert "Paid in EUR €150.00" in admin.read("/admin/")  # As its list says, before any sweep.

    monkeypatch.setattr(tallies, "MAX_UNTALLIED", 1)
    assert "not counted yet" in admin.read("/admin/")
    clock.shift(1800)
    tallies.sweep(100)
    assert "not counted yet" not in admin.read("/admin/")
    assert "Paid in EUR €150.00" in admin.read("/admin/")


def test_a_list_is_paged_without_losing_rows_that_share_an_instant(bare_shop, admin, monkeypatch):
    monkeypatch.setattr(records, "PAGE_SIZE", 2)
    made = [bare_shop.session()["id"] for _ in range(5)]
    Session.objects.update(created_at=timezone.now())

    seen, query = [], "?status=created"
    for _ in range(3):
        response = admin.get(show.list_url(Session) + query)
        seen += re.findall(r"ses_\w+", words(response))
        query = "".join(re.findall(r'rel="next" href="(.*?)"', response.text)).replace("amp;", "")

    assert (seen, query) == (made[::-1], "")


def test_an_address_typed_wrong_is_no_server_error(admin):
    admin.client.cookies["time_zone"] = "../../etc"
    sessions = ["after=x", "after=%00", "status=%00", "since=0001-01-01", "until=9999-12-31"]
    sessions += ["merchant=%00", "currency=%00", "export=xls"]
    others = ["do/replay/?id=%00", f"do/change-roles/?id={10**30}", "do/nothing/", "do/refund/"]
    others += ["auth/user/%00/change/", "auth/user/x/change/", "auth/", "ledger/entry/?account=%00"]
    for path in [*others, *(f"payment_sessions/session/?{query}" for query in sessions)]:
        assert admin.get(f"/admin/{path}").status_code in (200, 404), path
