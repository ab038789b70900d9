from outbox.models import Entry
from tests.support.shop import gift


def lands_on(staff, text):
    """The record that a search opens, if it opens one."""
    url = staff.client.post("/admin/search/", {"q": text})["Location"]
    return "" if url.startswith("/admin/search/") else url


def test_a_payment_is_found_however_it_was_pasted(stuck, shop, admin):
    session = shop.reload(stuck)
    leg, event = session["legs"][0], shop.events()[0]
    undo = Entry.objects.get(action="CANCEL_GIFT")
    for text in [
        *("Order-1042", "  ORDER-1042\n", '"order-1042"', "“Order-1042”.", "#order-1042"),
        *("Order - 1042", "Order\0-1042\u200b", "Ｏｒｄｅｒ-1042", "Your order: #Order-1042"),
        "https://shop.example/orders/order-1042/",
        *(session["id"].upper(), f"{session['id'][:12]} {session['id'][12:]}"),
        f"https://shop.example/thanks?session={session['id']}&x=1",
        *(leg["id"], undo.key, f"{undo.key}:2", event["id"]),
        *(leg["provider_reference"].upper(), undo.reference),
    ]:
        assert session["id"] in lands_on(admin, text), text


def test_everything_else_is_found_too(world, admin):
    assert world.gift_card["id"] in admin.search(world.gift_card["last4"].lower()).text
    for text, wanted in {
        "bob léger": world.payee,
        "BOB LÉGER ": world.payee,
        world.silent: world.unknown,
        **{name: name for name in (world.refund, world.key, world.fee, world.shop.id)},
    }.items():
        assert wanted in lands_on(admin, text), text


def test_several_matches_are_listed_and_a_whole_number_is_not_shown_back(shop, admin):
    for reference in ("first", "second"):
        shop.session(gift("6006491234561234"), reference=reference)

    page = admin.search("6006491234561234")
    assert "6006" not in page.redirect_chain[0][0]
    assert "first" in page.text
    assert "second" in page.text
    assert "6006491234561234" not in page.text


def test_a_house_code_without_its_dashes_is_found_and_not_shown_back(world, admin):
    code = world.gift_card["code"].replace("-", "").lower()

    page = admin.search(code).text

    assert world.gift_card["id"] in page
    assert code not in page


def test_a_card_that_only_ends_alike_is_offered_and_not_opened(stuck, admin):
    for text in ("6006 4912 3456 7K2P", "7k2p", "•••• 7K2P", "****7k2p", "ending in 7K2P"):
        assert lands_on(admin, text) == ""
        page = admin.find(text)
        assert "may be another card" in page
        assert "Order-1042" in page


def test_an_order_number_is_never_taken_for_a_card(shop, admin):
    stranger = shop.session(gift("gift_3000_7002"), reference="stranger")
    for text in ("#7002", "Order #7002", "order 7002"):
        assert "Nothing matches" in admin.find(text)

    mine = shop.session(reference="7002")
    assert mine["id"] in lands_on(admin, "#7002")
    above, below = admin.search("7002").text.split("may be another card")
    assert (mine["id"] in above, stranger["id"] in above) == (True, False)
    assert stranger["id"] in below


def test_an_order_is_found_behind_its_label(bare_shop, admin):
    for number, reference in ((8812, "#8812"), (8813, "8813"), (8814, "Order #8814")):
        session = bare_shop.session(reference=reference)
        for text in (f"Order #{number}", f"order  #{number}.", reference):
            assert session["id"] in lands_on(admin, text), text
    for text in ("Order 8812", "order no. 8812", "Commande n°8812", "Ref: 8812", "Order # 8812"):
        assert lands_on(admin, text) == lands_on(admin, "#8812"), text


def test_what_matches_nothing_says_so(stuck, admin):
    for text in (
        "",
        "\0",
        "%",
        "order-104",
        "'; --",
        "http://[",
        "x" * 5000,
        '"',
        "ses_" + "0" * 26,
    ):
        assert "Nothing" in admin.find(text)
    for sealed in ("", "é", "gAAAA", "\0"):
        assert "Nothing" in admin.read("/admin/search/", **{"for": sealed})
