"""What the merchants' customers do. Each order is written down for the auditor."""

import time
from contextlib import suppress

from payments.sandbox.records import BadRequest
from tests.simulation.auditor.evidence import ENDED, PAID
from tests.simulation.house_cards import Card
from tests.simulation.purchases import new_order
from tests.simulation.transfers import intent_order
from tests.support import wallets as bodies

_PATIENCE_SECONDS = 20

# The sandbox's behaviours, and how often each is met. `silent` always ends with support.
_ANY = {"decline": 30, "slow": 15, "lost_reply": 15, "timeout": 3, "silent": 1}
_GIFTS = {"ok": 900, "undo_declined": 30, **_ANY}
_FIRST_CARDS = {"ok": 900, "3ds": 100, **_ANY}
_CARDS = {
    **_FIRST_CARDS,
    "insufficient": 40,
    "capture_declined": 20,
    "undo_declined": 30,
    "refund_declined": 30,
    "refund_fails_late": 30,
}
_PAYOUTS = {"ok": 300, "returned": 30, **_ANY}


class House:
    """A merchant's wallets and its own gift cards: few, so that payments compete for them."""

    def __init__(self, merchant):
        self.merchant = merchant
        fee_account, *self.wallets = [
            merchant.post("/v1/accounts", {"owner": f"user-{n}", "currency": "EUR"})["id"]
            for n in range(6)
        ]
        card = merchant.post("/v1/gift-cards", {"amount": 200_000, "currency": "EUR"})
        self.cards = [Card(card["id"], card["code"], card["amount"])]  # Store credit adds more.
        self.fees = {}
        for channel, timing in (("INTERNAL_P2P", "PRE"), ("BANK_TRANSFER", "POST")):
            rule = {"timing": timing, "fixed": 10, "basis_points": 150, "to_account": fee_account}
            merchant.post("/v1/fee-rules", {"channel": channel, "currency": "EUR", **rule})
            self.fees[channel] = rule
        for wallet in self.wallets:
            merchant.orders[wallet] = intent_order(bodies.top_up(wallet, 15_000, reference=wallet))
            merchant.post("/v1/intents", merchant.orders[wallet]["terms"])


class Shopper:
    def __init__(self, house, books, dice, reference):
        self.house, self.merchant, self.books = house, house.merchant, books
        self.dice, self.reference = dice, reference
        self.amount = dice.randint(200, 10_000)

    def shop(self):
        if self._chance(0.2):
            self._transfer()
        else:
            self._purchase()

    def _transfer(self):
        payer, payee, rival = self.dice.sample(self.house.wallets, 3)
        terms = self.dice.choice(
            [
                *[bodies.top_up(payee, self.amount)] * 3,
                *[bodies.p2p(payer, payee, self.amount)] * 2,
                *[bodies.payout(payer, self.amount, self._token("payout", _PAYOUTS))] * 2,
                bodies.invoice(payee, self.amount, expires_in=self.dice.randint(1, 5)),
            ]
        )
        order = self.merchant.orders[self.reference] = intent_order(terms)
        intent = self.merchant.post("/v1/intents", terms | {"reference": self.reference})
        if terms["channel"] == "MERCHANT_INVOICE":
            for account in (payer, rival):
                time.sleep(self.dice.random())
                path = f"/v1/intents/{intent['id']}/confirm"
                if self.merchant.post(path, {"from_account": account}):
                    order["confirmed_by"].append(account)

    def _purchase(self):
        terms = {
            "amount": self.amount,
            "currency": "EUR",
            "reference": self.reference,
            "legs": self._tenders(),
            "submit": self._chance(0.96),  # The others walk away, with their gift cards debited.
            "capture": "manual" if self._chance(0.2) else "automatic",
        }
        if not terms["submit"] or self._chance(0.08):
            terms["expires_in"] = self.dice.randint(1, 3)
        if self._chance(0.3):
            terms["checkout"], terms["max_attempts"] = {}, 1
        if self._chance(0.2):
            terms["splits"] = self._splits()
        self.order = new_order(self.amount, terms.get("splits", ()))
        self.order["tenders"] += terms["legs"]
        self.merchant.orders[self.reference] = self.order
        self.id = self.merchant.post("/v1/sessions", terms)["id"]
        if self._chance(0.06):
            time.sleep(self.dice.random() / 2)
            self._post("cancel")
        if terms["submit"] and not self._follow():
            self._stop()
        if self._chance(0.1):
            self._interfere(self._refund_outside, self._dispute)

    def _interfere(self, *acts):
        """Somebody acts on a leg at the provider, if it can, and half the time unannounced."""
        leg = self.dice.choice(self.merchant.latest[self.id]["legs"])
        key = f"{'authorize' if leg['type'] == 'card' else 'debit'}:{leg['id']}"
        with suppress(BadRequest):
            self.dice.choice(acts)(key, notify=self._chance(0.5))

    def _capture_outside(self, key, *, notify):
        amount = self.dice.choice([None, self.amount // 8])
        self.books.outside.capture(key, amount, notify=notify)

    def _refund_outside(self, key, *, notify):
        amount = self.dice.choice([None, self.dice.randint(1, self.amount // 3)])
        refund = self.books.outside.refund(key, amount, notify=notify)
        if self._chance(0.2):
            time.sleep(self.dice.random())
            self.books.take_back(refund.reference, notify=notify)

    def _dispute(self, key, *, notify):
        amount = self.dice.choice([None, self.dice.randint(1, self.amount * 5 // 4)])
        course = self.dice.choice(["inquiry open lost", "open won", "open lost won", "open"])
        for _ in self.books.dispute(key, amount, course.split(), notify=notify):
            time.sleep(self.dice.random())

    def _follow(self):
        """Acts on each piece of news. Returns whether it ended before the shopper's patience."""
        seen, began = None, time.monotonic()
        next_look = began + 3
        while time.monotonic() < began + _PATIENCE_SECONDS:
            if time.monotonic() > next_look:  # Webhooks are late when things are rough.
                self.merchant.get(f"/v1/sessions/{self.id}")
                next_look = time.monotonic() + 3
            session = self.merchant.latest[self.id]
            if session["status"] in PAID:
                self._refund()
            if session["status"] in PAID + ENDED:
                return True
            if session["version"] != seen:
                seen = session["version"]
                self._react(session)
            time.sleep(0.2)
        return False

    def _react(self, session):
        if session["status"] == "COLLECTING":  # It has left the card page.
            self.merchant.faults["card pages left"] += 1
            card = {"type": "card", "token": f"card_ok_again/{self.reference}"}
            card["amount"] = session["amount_remaining"]
            if self._post("legs", card):
                self.order["tenders"].append(card)
                self._post("submit")
        elif session["next_action"]:
            if session["checkout_url"] and self._chance(0.5):
                self.merchant.send_form(session["checkout_url"], {"do": "change", "attempt": 1})
            face = self.books.pass_challenge if self._chance(0.8) else self.books.fail_challenge
            with suppress(BadRequest):  # It was released meanwhile.
                face(session["next_action"]["url"])
        elif session["status"] == "AUTHORIZED":
            if self._chance(0.3):
                self._interfere(self._capture_outside, self.books.outside.release)
            if not (self._chance(0.9) and self._ship(session)):
                self._stop()

    def _ship(self, session):
        """A parcel, or else the last of the order, which may fall a little short."""
        left = session["amount_capturable"]
        terms = {"amount": max(1, left - self.dice.choice([0, 10]))}
        if left > 100 and self._chance(0.55):
            terms = {"amount": self.dice.randint(1, left // 2), "final": False}
            self.merchant.faults["parcels shipped"] += 1
        return self._capture(terms)

    def _capture(self, terms):
        if answer := self._post("capture", terms):
            self.order["captures"].append((terms, answer["captures"][-1]["id"]))
        return answer

    def _stop(self):
        """Cancels it, or closes it with the parcels that have left."""
        began = time.monotonic()
        while not self._post("cancel") and time.monotonic() < began + _PATIENCE_SECONDS:
            session = self.merchant.get(f"/v1/sessions/{self.id}")
            if session["status"] == "AUTHORIZED":
                self._capture({"amount": 0})
            elif not session["amount_capturable"]:
                return
            time.sleep(0.5)

    def _refund(self):
        for _ in range(self.dice.choice([0] * 8 + [1, 1, 3])):
            terms = {"allocation": self.dice.choice(["gift_first", "card_first", "proportional"])}
            if self._chance(0.7):
                terms["amount"] = self.dice.randint(1, self.amount * 2 // 3)
            if self._chance(0.2):
                self._interfere(self._refund_outside, self._dispute)
            if self._chance(0.35):
                wallet = self.dice.choice(self.house.wallets)
                terms["destination"] = self.dice.choice(["gift_card", wallet])
            if refund := self._post("refunds", terms):
                self.order["refunds"][refund["id"]] = terms
                self.merchant.faults["store credits given"] += "destination" in terms
                if card := refund["gift_card"]:
                    self.house.cards.append(Card(card["id"], card["code"], refund["amount"]))

    def _splits(self):
        """A top-up by card, or now and then a marketplace's order."""
        wallets = self.dice.sample(self.house.wallets, self.dice.choice([1, 1, 3]))
        self.merchant.faults["sessions that pay wallets"] += 1
        return [{"account": it, "amount": self.amount // len(wallets)} for it in wallets]

    def _tenders(self):
        tenders = [self._gift() for _ in range(self.dice.choice([0, 1, 1, 1, 2]))]
        if self._chance(0.1):
            token = self._token("card", _FIRST_CARDS)
            tenders.append({"type": "card", "token": token, "amount": self.amount // 4})
        return [*tenders, {"type": "card", "token": self._token("card", _CARDS)}]

    def _gift(self):
        share = self.dice.randint(1, self.amount // 3)
        if self._chance(0.08):
            return bodies.wallet(self.dice.choice(self.house.wallets), amount=share)
        if self._chance(0.04):
            code = self.dice.choice(self.house.cards).code
            return {"type": "gift_card", "provider": "house", "token": code, "amount": share}
        return {"type": "gift_card", "token": self._token("gift", _GIFTS, f"_{share}")}

    def _token(self, kind, behaviours, balance=""):
        (behaviour,) = self.dice.choices(list(behaviours), behaviours.values())
        return f"{kind}_{behaviour}{balance}/{self.reference}"

    def _post(self, action, body=None):
        return self.merchant.post(f"/v1/sessions/{self.id}/{action}", body)

    def _chance(self, probability):
        return self.dice.random() < probability
