"""A wallet is topped up, pays a friend, a café's invoice and a bank, and then part of an order."""

from typing import NamedTuple

from demo.stage import Json, Stage, euros, expect, line, title


class Cast(NamedTuple):
    ada: str
    bob: str
    cafe: str
    fees: str


def play(stage: Stage) -> None:
    cast = Cast(
        *(
            stage.post("/v1/accounts", owner=f"{name}@example.com", currency="EUR")["id"]
            for name in Cast._fields
        )
    )
    top_up(stage, cast)
    pay_a_friend(stage, cast)
    pay_an_invoice(stage, cast)
    withdraw(stage, cast, "payout_ok_ada")
    split_with_a_card(stage, cast, "card_ok_ada")


def top_up(stage: Stage, cast: Cast) -> None:
    title("Ada's wallet is topped up with €100")
    _show(_intent(stage, "TOP_UP", 10000, to_account=cast.ada))
    _balances(stage, cast, ada=10000)


def pay_a_friend(stage: Stage, cast: Cast) -> None:
    title("She sends Bob €25, and pays a fee of 1% on top")
    terms = {"channel": "INTERNAL_P2P", "currency": "EUR", "timing": "PRE", "basis_points": 100}
    rule = stage.post("/v1/fee-rules", to_account=cast.fees, **terms)
    _show(_intent(stage, "INTERNAL_P2P", 2500, from_account=cast.ada, to_account=cast.bob))
    stage.call("DELETE", f"/v1/fee-rules/{rule['id']}")  # Or your own transfers would pay it.
    _balances(stage, cast, ada=7475, bob=2500, fees=25)


def pay_an_invoice(stage: Stage, cast: Cast) -> None:
    title("She scans a café's QR code, and pays its invoice of €4.75")
    payload = _intent(stage, "MERCHANT_INVOICE", 475, to_account=cast.cafe)["qr_payload"]
    line("QR code", payload)
    invoice = stage.post("/v1/intents/resolve", qr_payload=payload)
    _show(stage.post(f"/v1/intents/{invoice['id']}/confirm", from_account=cast.ada))
    _balances(stage, cast, ada=7000, cafe=475)


def withdraw(stage: Stage, cast: Cast, bank_account: str) -> None:
    title("She withdraws €40 to her bank")
    asked = _intent(stage, "BANK_TRANSFER", 4000, from_account=cast.ada, destination=bank_account)
    _show(stage.settled(f"/v1/intents/{asked['id']}", "SETTLED"))
    paid_out = stage.books.paid_out(bank_account)
    line("provider", f"paid out {euros(paid_out)}")
    expect(paid_out == 4000, "the bank to pay out €40")
    _balances(stage, cast, ada=3000)


def split_with_a_card(stage: Stage, cast: Cast, card: str) -> None:
    title("She pays an order of €80 with what is left in her wallet, and the rest by card")
    legs = [{"type": "wallet", "token": cast.ada}, {"type": "card", "token": card}]
    created = stage.post("/v1/sessions", amount=8000, currency="EUR", legs=legs, submit=True)
    session = stage.settled(f"/v1/sessions/{created['id']}", "COMPLETED")
    line("session", f"{session['status']}  {session['id']}")
    line("provider", f"took {euros(stage.books.taken(card))} from the card")
    expect(stage.books.taken(card) == 5000, "the provider to take €50")
    _balances(stage, cast, ada=0)


def _intent(stage: Stage, channel: str, amount: int, **fields: str) -> Json:
    return stage.post("/v1/intents", channel=channel, amount=amount, currency="EUR", **fields)


def _show(intent: Json) -> None:
    expect(intent["status"] == "SETTLED", f"{intent['id']} to be SETTLED")
    line("intent", f"{intent['status']}  {intent['id']}")


def _balances(stage: Stage, cast: Cast, **expected: int) -> None:
    found = {name: stage.get(f"/v1/accounts/{getattr(cast, name)}")["balance"] for name in expected}
    line("balances", ", ".join(f"{name} {euros(cents)}" for name, cents in found.items()))
    expect(found == expected, f"the balances to be {expected}")
