import pytest

from intents.models import Intent, Status
from payments.base import guards
from payments.ledger.models import LedgerEntry
from tests.support.wallets import Wallets, invoice, p2p, payout, top_up


def test_there_are_nine_statuses_and_four_have_no_way_out():
    sources = {source for source, _ in guards.edges(Intent)}
    assert len(Status) == 9
    assert set(Status.values) - sources == {"SETTLED", "FAILED", "CANCELED", "EXPIRED"}


def test_a_user_is_topped_up_and_pays_a_friend(wallets):
    ada, bob = wallets.open(5000), wallets.open()

    paid = wallets.start(p2p(ada, bob, 1200, reference="lunch", metadata={"table": 4}))

    assert paid["settlement"] == {
        "payer": ada,
        "paid": 1200,
        "payee": bob,
        "received": 1200,
        "fees": [],
    }
    assert (wallets.balance(ada), wallets.balance(bob)) == (3800, 1200)
    assert wallets.statuses(paid) == ["CREATED", "VALIDATED", "AUTHORIZED", "SETTLED"]
    event = wallets.shop.events()[-1]
    assert (event["type"], event["data"]) == ("intent.settled", paid)
    assert wallets.shop.reload(paid) == paid


def test_a_transfer_sent_twice_pays_once(wallets):
    ada, bob = wallets.open(5000), wallets.open()
    first, again = (wallets.start(p2p(ada, bob, 1000), key="k") for _ in range(2))
    assert first == again
    assert wallets.balance(bob) == 1000


def test_a_refused_transfer_is_kept_as_failed_and_replays_as_refused(wallets):
    ada, bob = wallets.open(500), wallets.open()

    problem = wallets.shop.request("POST", "/v1/intents", p2p(ada, bob, 501), key="k").json()
    wallets.start(top_up(ada, 1000))
    replay = wallets.shop.request("POST", "/v1/intents", p2p(ada, bob, 501), key="k").json()

    assert (problem["status"], problem["code"]) == (422, "insufficient_funds")
    assert replay == problem
    failed = wallets.shop.get(f"/v1/intents/{problem['intent']}")
    assert (failed["failure_code"], failed["settlement"]) == ("insufficient_funds", None)
    assert wallets.statuses(failed) == ["CREATED", "VALIDATED", "FAILED"]
    assert "intent.failed" in wallets.shop.event_types()
    assert (wallets.available(ada), wallets.balance(bob)) == (1500, 0)


def test_a_frozen_account_receives_but_does_not_pay(wallets):
    ada, bob = wallets.open(500), wallets.open(500)
    wallets.freeze(ada, "frozen")

    assert wallets.refused(p2p(ada, bob, 1)) == (422, "account_frozen")
    wallets.start(p2p(bob, ada, 100))
    wallets.freeze(ada, "ACTIVE")
    assert wallets.start(p2p(ada, bob, 600))["status"] == "SETTLED"


def test_bad_input_names_its_field_and_moves_nothing(wallets, other_shop):
    ada, bob, dollars = wallets.open(5000), wallets.open(), wallets.open(currency="USD")
    stranger = Wallets(other_shop).open(5000)
    funding = LedgerEntry.objects.get(merchant=wallets.shop.id, amount=-5000).account_id
    wallets.fee(bob, timing="POST", fixed=10)
    before = LedgerEntry.objects.count(), Intent.objects.count()

    for body, status, field in [
        (p2p(ada, dollars, 100), 400, "to_account"),
        (p2p(ada, bob, 100, currency="USD"), 400, "from_account"),
        (invoice(dollars, 100), 400, "to_account"),
        (p2p(ada, ada, 100), 400, "from_account"),
        (p2p(ada, stranger, 100), 404, "to_account"),
        (p2p(stranger, ada, 100), 404, "from_account"),
        (invoice(stranger, 100), 404, "to_account"),
        (p2p(funding, ada, 100), 404, "from_account"),
        (p2p(ada, "bob", 100), 400, "to_account"),
        (p2p(ada, bob, 10), 400, "amount"),
        (p2p(ada, bob, 0), 400, "amount"),
        (p2p(ada, bob, 2**63), 400, "amount"),
        (p2p(ada, bob, "100"), 400, "amount"),
        (p2p(ada, None, 100), 400, "to_account"),
        (p2p(ada, bob, 100, expires_in=60), 400, "expires_in"),
        (p2p(ada, bob, 100, destination="payout_ok"), 400, "destination"),
        (top_up(ada, 100, from_account=bob), 400, "from_account"),
        (invoice(bob, 100, from_account=ada), 400, "from_account"),
        (payout(ada, 100, to_account=bob), 400, "to_account"),
        (payout(ada, 100), 400, "provider"),
        (top_up(ada, 100, channel="CHEQUE"), 400, "channel"),
    ]:
        response = wallets.shop.request("POST", "/v1/intents", body)
        assert (response.status_code, list(response.json()["errors"])) == (status, [field]), body

    assert (LedgerEntry.objects.count(), Intent.objects.count()) == before
    assert wallets.available(ada) == 5000


def test_untidy_input_means_the_same(wallets):
    ada = wallets.open()
    made = wallets.start(top_up(f" {ada.upper()} ", 100, channel="top up", currency="eur"))
    assert (made["channel"], made["to_account"], made["currency"]) == ("TOP_UP", ada, "EUR")


@pytest.mark.parametrize("size", [2, 50])
def test_an_accounts_intents_are_listed_whichever_side_it_is_on(wallets, size):
    ada, bob, eve = wallets.open(900), wallets.open(900), wallets.open(900)
    made = [wallets.start(p2p(*pair, 10))["id"] for pair in [(ada, bob), (bob, ada)] * 2]
    wallets.start(p2p(bob, eve, 10, reference="not ada's"))

    seen, url = [], f"/v1/intents?account={ada}&limit={size}&status=settled"
    while url:
        page = wallets.shop.get(url)
        seen, url = seen + [intent["id"] for intent in page["results"]], page["next"]

    assert (seen[:4], len(seen)) == (made[::-1], 5)
    assert len(wallets.shop.get("/v1/intents?reference=not ada's")["results"]) == 1


def test_another_merchant_sees_and_changes_nothing(wallets, other_shop):
    ada = wallets.open(100)
    bill, rule = wallets.start(invoice(ada, 50)), wallets.fee(ada, fixed=1)
    limit, card = wallets.limit(5), wallets.gift_card()

    for method, path, body in [
        ("GET", f"accounts/{ada}", None),
        ("GET", f"accounts/{ada}/entries", None),
        ("PATCH", f"accounts/{ada}", {"status": "FROZEN"}),
        ("GET", f"intents/{bill['id']}", None),
        ("GET", f"intents/{bill['id']}/qr", None),
        ("GET", f"intents/{bill['id']}/history", None),
        ("POST", f"intents/{bill['id']}/confirm", {"from_account": ada}),
        ("POST", f"intents/{bill['id']}/cancel", {"account": ada}),
        ("POST", "intents/resolve", {"qr_payload": bill["qr_payload"]}),
        ("DELETE", f"fee-rules/{rule['id']}", None),
        ("DELETE", f"limits/{limit['id']}", None),
        ("GET", f"gift-cards/{card['id']}", None),
        ("POST", f"gift-cards/{card['id']}/disable", None),
        ("POST", "gift-cards/balance", {"token": card["code"]}),
    ]:
        assert other_shop.refused(method, f"/v1/{path}", body) == (404, "not_found"), path
    for route in ("accounts", f"intents?account={ada}", "fee-rules", "limits", "gift-cards"):
        assert other_shop.get(f"/v1/{route}")["results"] == []
