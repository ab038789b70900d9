"""A merchant's wallets, and the intents that move money between them."""

from functools import partial

from tests.simulation.house_cards import HouseCards
from tests.simulation.world import DAY, HOUR, MINUTE
from tests.support import wallets as bodies

_WITH_FEES = ["INTERNAL_P2P", "MERCHANT_INVOICE", "BANK_TRANSFER", "HOLD", "TOP_UP"]


class House:
    """Few accounts and little money, so that payments compete for it."""

    def __init__(self, merchant):
        self.merchant, self.world, self.random = merchant, merchant.world, merchant.world.random
        self.fee_account, *self.wallets = [self._open(f"user-{number}") for number in range(4)]
        self.cards = HouseCards(merchant)
        self.fees = {}  # By channel.
        for channel in self.random.sample(_WITH_FEES, 3):
            self._charge_for(channel)
        self._limit("TRANSACTION", 3000, "REVIEW")
        self._limit("DAY", 10_000, "REFUSE")
        for wallet in self.wallets:
            terms = bodies.top_up(wallet, self.random.randint(2000, 15_000), reference=wallet)
            merchant.orders[wallet] = intent_order(terms)
            merchant.create("/v1/intents", terms)
        self.cap = self.random.choice([None, 12_000, 20_000])
        if self.cap:
            self._limit("BALANCE", self.cap, "REFUSE")
        if self.world.chance(0.5):
            self.world.start(self._close_one(), after=self.world.span(3, DAY))
        if self.world.chance(0.3):
            self.world.start(self._freeze_one(), after=self.world.span(1, MINUTE))

    def tender(self):
        if self.world.chance(0.4):
            return bodies.wallet(self.random.choice(self.wallets))
        return self.cards.tender()

    def transfer(self, reference):
        if self.world.chance(0.8):
            made = [(yield from self._create(self._terms(reference)))]
        else:
            made = yield from self._batch(reference)
        for intent, order in made:
            if intent:
                self._follow_up(f"/v1/intents/{intent['id']}", order)

    def _create(self, terms):
        order = self.merchant.orders[terms["reference"]] = intent_order(terms)
        payee, asked_at = terms.get("to_account"), self.world.age
        before = self.merchant.send("GET", f"/v1/accounts/{payee}")[1] if payee else None
        intent = yield from self.merchant.ask("POST", "/v1/intents", terms)
        if intent and intent["status"] == "SETTLED" and self.world.age == asked_at:
            order["payee"] = before  # Nothing else ran in between.
        elif not intent and self.merchant.refusal == 400:
            del self.merchant.orders[terms["reference"]]
        return intent, order

    def _terms(self, reference):
        payer, payee = self.random.sample(self.wallets, 2)
        amount, seconds = self.random.randint(100, 3500), int(self.world.span(1, HOUR))
        taking = {"from_account": payer, "allow_negative": self.world.chance(0.5)}
        terms = self.random.choice(
            [
                bodies.top_up(payee, amount),
                *[bodies.p2p(payer, payee, amount)] * 2,
                bodies.adjustment(amount, **self.random.choice([taking, {"to_account": payee}])),
                *[bodies.invoice(payee, amount, expires_in=seconds)] * 2,
                *[bodies.hold(payer, payee, amount, expires_in=seconds)] * 3,
                *[bodies.payout(payer, amount, f"bank/{reference}")] * 4,
            ]
        )
        return terms | {"reference": reference}

    def _batch(self, name):
        asked = [self._terms(f"{name}-{place}") for place in range(self.random.randint(1, 4))]
        orders = {terms["reference"]: intent_order(terms) for terms in asked}
        body = {"intents": asked, "atomic": self.world.chance(0.5)}
        answer = yield from self.merchant.ask("POST", "/v1/intents/batch", body)
        if not answer:
            return []  # With no orders on record, any intent that it left is a breach.
        self.merchant.orders |= orders
        return list(zip(answer["results"], orders.values(), strict=True))

    def _follow_up(self, path, order):
        terms, rivals = order["terms"], []
        cancel = partial(self.merchant.ask, "POST", f"{path}/cancel")
        if terms["channel"] == "MERCHANT_INVOICE":
            payers = [wallet for wallet in self.wallets if wallet != terms["to_account"]]
            rivals = [self._confirm(path, payer, order) for payer in payers]
            rivals.append(cancel({"account": terms["to_account"]}))
        elif terms["channel"] == "HOLD":
            part = {"amount": self.random.randint(100, terms["amount"])}
            rivals = [self._capture(path, part, order), self._capture(path, {}, order), cancel({})]
        stories = self.random.sample(rivals, self.random.randint(1, 3)) if rivals else []
        if self.world.chance(0.6):  # Whatever its channel and status, so some must be refused.
            stories.append(self._refund(path, order))
        if self.world.chance(0.3):
            verb = self.random.choice(["approve", "reject"])
            stories.append(self.merchant.ask("POST", f"{path}/{verb}", {"reason": "Checked."}))
        for story in stories:
            self.world.start(story, after=self.world.span(0.1, 5 * MINUTE))

    def _capture(self, path, body, order):
        if (yield from self.merchant.ask("POST", f"{path}/capture", body)):
            order["captures"].append(body.get("amount", order["terms"]["amount"]))

    def _refund(self, path, order):
        """One at a time, since each share of a fee is rounded by the refunds before it."""
        for _ in range(self.random.randint(1, 3)):
            body = {"refund_fees": self.world.chance(0.8)}
            if self.world.chance(0.7):
                body["amount"] = self.random.randint(1, order["terms"]["amount"])
            if (yield from self.merchant.ask("POST", f"{path}/refunds", body)):
                order["refunds"].append(body)
            yield self.world.span(0.1, 10 * MINUTE)

    def _confirm(self, path, payer, order):
        if (yield from self.merchant.ask("POST", f"{path}/confirm", {"from_account": payer})):
            order["confirmed_by"].append(payer)

    def _freeze_one(self):
        path = f"/v1/accounts/{self.random.choice(self.wallets)}"
        yield from self.merchant.ask("PATCH", path, {"status": "FROZEN"})
        yield self.world.span(1, HOUR)
        yield from self.merchant.ask("PATCH", path, {"status": "ACTIVE"})

    def _close_one(self):
        """Empties it and closes it, while money may still be on its way to it or back."""
        wallet = self.random.choice(self.wallets)
        path = f"/v1/accounts/{wallet}"
        if (balance := (yield from self.merchant.ask("GET", path))["balance"]) > 0:
            terms = bodies.adjustment(balance, from_account=wallet)
            yield from self._create(terms | {"reference": f"empty-{wallet}"})
        self.merchant.has_closed_wallets = True
        if closed := (yield from self.merchant.ask("PATCH", path, {"status": "CLOSED"})):
            self.world.faults["wallet is closed"] += 1
            # A replay shows the present state, and money that cannot be refused reopens a wallet.
            if closed["status"] == "CLOSED" and closed["balance"]:
                self.merchant.complaints.append(f"{wallet} was closed with {closed['balance']}")

    def _open(self, owner):
        return self.merchant.create("/v1/accounts", {"owner": owner, "currency": "EUR"})["id"]

    def _charge_for(self, channel):
        self.fees[channel] = rule = {
            "timing": self.random.choice(["PRE", "POST"]),
            "fixed": self.random.randint(0, 30),
            "basis_points": self.random.randint(1, 500),
            "to_account": self.fee_account,
        }
        self.merchant.create("/v1/fee-rules", {"channel": channel, "currency": "EUR", **rule})

    def _limit(self, period, amount, action):
        terms = {"period": period, "max_amount": amount, "action": action}
        self.merchant.create("/v1/limits", {"tier": "standard", "currency": "EUR", **terms})


def intent_order(terms):
    """What the merchant asked for, and which of its later requests were accepted."""
    return {"terms": terms, "confirmed_by": [], "captures": [], "refunds": []}
