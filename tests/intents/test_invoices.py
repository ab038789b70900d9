import string

import pytest

from intents import invoices, qr
from payments.base.errors import Refusal
from tests.support.wallets import invoice, outcome, p2p, top_up


def resolve(shop, payload):
    return shop.request("POST", "/v1/intents/resolve", {"qr_payload": payload}, key=None)


def test_a_customer_scans_an_invoice_and_pays_it_once(wallets):
    ada, cafe = wallets.open(5000), wallets.open()
    bill = wallets.start(invoice(cafe, 450))
    assert (bill["status"], wallets.balance(cafe)) == ("CREATED", 0)
    assert resolve(wallets.shop, f" {bill['qr_payload']}\n").json() == bill

    paid = wallets.confirm(bill, ada, key="k", headers={"If-Match": f'"{bill["version"]}"'}).json()

    assert (paid["status"], paid["settlement"]["payer"]) == ("SETTLED", ada)
    assert wallets.confirm(bill, ada, key="k").json() == paid
    assert outcome(wallets.confirm(bill, ada)) == "already_processed"
    assert outcome(wallets.cancel(bill, cafe)) == "cannot_cancel"
    assert (wallets.balance(ada), wallets.balance(cafe)) == (4550, 450)


def test_a_code_with_any_character_changed_is_refused(wallets):
    payload = wallets.start(invoice(wallets.open(), 450))["qr_payload"]
    forgeries = [
        *(
            f"{payload[:i]}{'1' if c != '1' else '2'}{payload[i + 1 :]}"
            for i, c in enumerate(payload)
        ),
        *(payload[:-1] + last for last in string.ascii_letters if last != payload[-1]),
        *(payload[:-1], f"{payload}A", payload.rpartition(":")[0], "é" * 22),
    ]
    for text in forgeries:
        with pytest.raises(Refusal):
            qr.verify(text)
    assert outcome(resolve(wallets.shop, payload.replace(":450:", ":45:"))) == "invalid_request"


def test_a_printed_code_survives_a_change_of_secret_key(wallets, settings):
    bill = wallets.start(invoice(wallets.open(), 450))
    settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "another-" * 8
    assert resolve(wallets.shop, bill["qr_payload"]).json()["id"] == bill["id"]


def test_the_code_is_drawn_as_svg_or_png(wallets):
    cafe = wallets.open()
    path = f"/v1/intents/{wallets.start(invoice(cafe, 450))['id']}/qr"

    svg, png = (wallets.shop.request("GET", path + query) for query in ("", "?format=PNG"))

    assert (svg["Content-Type"], b"<svg" in svg.content) == ("image/svg+xml", True)
    assert (png["Content-Type"], png.content[1:4]) == ("image/png", b"PNG")
    assert wallets.shop.request("GET", path, headers={"Accept": "image/png"}).content == png.content
    assert wallets.shop.refused("GET", f"{path}?format=gif") == (400, "invalid_request")
    assert wallets.shop.refused("GET", f"/v1/intents/{wallets.start(top_up(cafe, 1))['id']}/qr")


def test_a_payer_who_is_refused_leaves_the_invoice_open(wallets):
    poor, frozen, rich = wallets.open(449), wallets.open(450), wallets.open(450)
    cafe, dollars = wallets.open(450), wallets.open(450, currency="USD")
    wallets.freeze(frozen)
    bill = wallets.start(invoice(cafe, 450))

    for payer, options, code in [
        (poor, {}, "insufficient_funds"),
        (frozen, {}, "account_frozen"),
        (dollars, {}, "invalid_request"),
        (cafe, {}, "invalid_request"),
        (rich, {"key": None}, "idempotency_key_required"),
        (rich, {"headers": {"If-Match": '"7"'}}, "version_mismatch"),
        (rich, {"headers": {"If-Match": "latest"}}, "invalid_request"),
    ]:
        assert outcome(wallets.confirm(bill, payer, **options)) == code

    assert wallets.shop.reload(bill) == bill
    assert outcome(wallets.confirm(bill, rich, headers={"If-Match": "1"})) == "SETTLED"


def test_only_its_issuer_cancels_an_invoice_and_nothing_else_is_cancelled(wallets):
    ada, cafe = wallets.open(5000), wallets.open()
    bill, transfer = wallets.start(invoice(cafe, 450)), wallets.start(p2p(ada, cafe, 1))

    assert wallets.cancel(bill, ada).status_code == 403
    canceled = wallets.cancel(bill, cafe, reason="Paid in cash").json()

    assert (canceled["status"], canceled["cancel_reason"]) == ("CANCELED", "Paid in cash")
    assert wallets.cancel(bill, cafe).json() == canceled
    assert wallets.shop.event_types().count("intent.canceled") == 1
    assert outcome(wallets.confirm(bill, ada)) == "already_processed"
    assert outcome(wallets.cancel(transfer, cafe)) == "cancel_not_supported"
    assert outcome(wallets.confirm(transfer, ada)) == "invalid_state"


def test_the_deadline_holds_before_and_after_the_sweeper(wallets, clock):
    ada, cafe = wallets.open(5000), wallets.open()
    late = [wallets.start(invoice(cafe, 450, expires_in=60)) for _ in range(3)]
    later = wallets.start(invoice(cafe, 450))
    clock.shift(60)

    assert outcome(wallets.confirm(late[0], ada)) == "expired"
    assert outcome(wallets.cancel(late[0], cafe)) == "cannot_cancel"
    assert [invoices.sweep(2)["invoices expired"] for _ in range(3)] == [2, 1, 0]
    assert outcome(wallets.confirm(late[0], ada, headers={"If-Match": '"1"'})) == "expired"

    assert wallets.statuses(late[0]) == ["CREATED", "EXPIRED"]
    assert wallets.shop.event_types().count("intent.expired") == 3
    assert outcome(wallets.confirm(later, ada)) == "SETTLED"
