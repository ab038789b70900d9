"""A wallet is topped up, pays a friend, a café's invoice and a bank, and then part of an order."""

from typing import NamedTuple

from demo.client import Client, Json, euros, expect, line, title


class Accounts(NamedTuple):
    ada: str
    bob: str
    cafe: str
    fees: str


def run(client: Client) -> None:
    accounts = Accounts(
        *(
            client.post("/v1/accounts", owner=f"{name}@example.com", currency="EUR")["id"]
            for name in Accounts._fields
        )
    )
    top_up(client, accounts)
    pay_a_friend(client, accounts)
    pay_an_invoice(client, accounts)
    withdraw(client, accounts, "payout_ok_ada")
    split_with_a_card(client, accounts, "card_ok_ada")


def top_up(client: Client, accounts: Accounts) -> None:
    title("Ada's wallet is topped up with €100")
    _show(_intent(client, "TOP_UP", 10000, to_account=accounts.ada))
    _balances(client, accounts, ada=10000)


def pay_a_friend(client: Client, accounts: Accounts) -> None:
    title("She sends Bob €25, and pays a fee of 1% on top")
    terms = {"channel": "INTERNAL_P2P", "currency": "EUR", "timing": "PRE", "basis_points": 100}
    rule = client.post("/v1/fee-rules", to_account=accounts.fees, **terms)
    _show(_intent(client, "INTERNAL_P2P", 2500, from_account=accounts.ada, to_account=accounts.bob))
    client.call("DELETE", f"/v1/fee-rules/{rule['id']}")  # Or your own transfers would pay it.
    _balances(client, accounts, ada=7475, bob=2500, fees=25)


def pay_an_invoice(client: Client, accounts: Accounts) -> None:
    title("She scans a café's QR code, and pays its invoice of €4.75")
    payload = _intent(client, "MERCHANT_INVOICE", 475, to_account=accounts.cafe)["qr_payload"]
    line("QR code", payload)
    invoice = client.post("/v1/intents/resolve", qr_payload=payload)
    _show(client.post(f"/v1/intents/{invoice['id']}/confirm", from_account=accounts.ada))
    _balances(client, accounts, ada=7000, cafe=475)


def withdraw(client: Client, accounts: Accounts, bank_account: str) -> None:
    title("She withdraws €40 to her bank")
    asked = _intent(
        client, "BANK_TRANSFER", 4000, from_account=accounts.ada, destination=bank_account
    )
    _show(client.settled(f"/v1/intents/{asked['id']}", "SETTLED"))
    paid_out = client.books.paid_out(bank_account)
    line("provider", f"paid out {euros(paid_out)}")
    expect(paid_out == 4000, "the bank to pay out €40")
    _balances(client, accounts, ada=3000)


def split_with_a_card(client: Client, accounts: Accounts, card: str) -> None:
    title("She pays an order of €80 with what is left in her wallet, and the rest by card")
    legs = [{"type": "wallet", "token": accounts.ada}, {"type": "card", "token": card}]
    created = client.post("/v1/sessions", amount=8000, currency="EUR", legs=legs, submit=True)
    session = client.settled(f"/v1/sessions/{created['id']}", "COMPLETED")
    line("session", f"{session['status']}  {session['id']}")
    line("provider", f"took {euros(client.books.taken(card))} from the card")
    expect(client.books.taken(card) == 5000, "the provider to take €50")
    _balances(client, accounts, ada=0)


def _intent(client: Client, channel: str, amount: int, **fields: str) -> Json:
    return client.post("/v1/intents", channel=channel, amount=amount, currency="EUR", **fields)


def _show(intent: Json) -> None:
    expect(intent["status"] == "SETTLED", f"{intent['id']} to be SETTLED")
    line("intent", f"{intent['status']}  {intent['id']}")


def _balances(client: Client, accounts: Accounts, **expected: int) -> None:
    found = {
        name: client.get(f"/v1/accounts/{getattr(accounts, name)}")["balance"] for name in expected
    }
    line("balances", ", ".join(f"{name} {euros(cents)}" for name, cents in found.items()))
    expect(found == expected, f"the balances to be {expected}")
