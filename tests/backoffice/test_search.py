from outbox.models import Entry
from tests.support.shop import gift


def lands_on(staff, text):
    return staff.client.get("/admin/search/", {"q": text}).get("Location", "")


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
        *("7k2p", "•••• 7K2P", "****7k2p", "ending in 7K2P"),
    ]:
        assert session["id"] in lands_on(admin, text), text


def test_everything_else_is_found_too(world, admin):
    house_card = world.gift_card
    for text, wanted in {
        "bob léger": world.payee,
        "BOB LÉGER ": world.payee,
        house_card["last4"].lower(): house_card["id"],
        world.silent: world.unknown,
        **{name: name for name in (world.refund, world.key, world.fee, world.shop.id)},
    }.items():
        assert wanted in lands_on(admin, text), text


def test_several_matches_are_listed_and_a_whole_number_is_not_shown_back(shop, admin):
    for reference in ("first", "second"):
        shop.session(gift("6006491234561234"), reference=reference)

    page = admin.get("/admin/search/", q="6006491234561234")
    assert "first" in page.text
    assert "second" in page.text
    assert "6006491234561234" not in page.text


def test_a_house_code_without_its_dashes_is_found_and_not_shown_back(world, admin):
    code = world.gift_card["code"].replace("-", "").lower()

    page = admin.get("/admin/search/", q=code).text

    assert world.gift_card["id"] in page
    assert code not in page


def test_a_number_that_only_ends_alike_is_offered_and_not_opened(stuck, admin):
    assert lands_on(admin, "6006 4912 3456 7K2P") == ""
    page = admin.find("6006 4912 3456 7K2P")
    assert "may be another card" in page
    assert "Order-1042" in page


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
