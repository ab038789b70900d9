"""A merchant's wallets and house gift cards, and the intents that move money between them."""

from tests.simulation.world import HOUR, MINUTE
from tests.support import wallets as bodies


class House:
    """Few accounts and little money, so that payments compete for it."""

    def __init__(self, merchant):
        self.merchant, self.world, self.random = merchant, merchant.world, merchant.world.random
        self.fee_account, *self.wallets = [self._open(f"user-{number}") for number in range(4)]
        self.gift_card = merchant.create("/v1/gift-cards", {"amount": 8000, "currency": "EUR"})
        self.fees = {}  # By channel.
        for channel in self.random.sample(["INTERNAL_P2P", "MERCHANT_INVOICE", "BANK_TRANSFER"], 2):
            self._charge_for(channel)
        self._limit("TRANSACTION", 3000, "REVIEW")
        self._limit("DAY", 10_000, "REFUSE")
        for wallet in self.wallets:
            terms = bodies.top_up(wallet, self.random.randint(2000, 15_000), reference=wallet)
            merchant.orders[wallet] = {"terms": terms}
            merchant.create("/v1/intents", terms)
        if self.world.chance(0.3):
            self.world.start(self._freeze_one(), after=self.world.span(1, MINUTE))

    def tender(self):
        if self.world.chance(0.6):
            return bodies.wallet(self.random.choice(self.wallets))
        return {"type": "gift_card", "token": self.gift_card["code"], "provider": "house"}

    def transfer(self, reference):
        world, (payer, payee, other) = self.world, self.random.sample(self.wallets, 3)
        amount = self.random.randint(100, 3500)
        terms = self.random.choice(
            [
                bodies.top_up(payee, amount),
                bodies.p2p(payer, payee, amount),
                *[bodies.invoice(payee, amount, expires_in=int(world.span(1, HOUR)))] * 2,
                *[bodies.payout(payer, amount, f"bank/{reference}")] * 3,
            ]
        )
        order = self.merchant.orders[reference] = {"terms": terms, "confirmed_by": []}
        intent = yield from self.merchant.ask(
            "POST", "/v1/intents", terms | {"reference": reference}
        )
        if intent and terms["channel"] == "MERCHANT_INVOICE":
            path = f"/v1/intents/{intent['id']}"
            cancel = self.merchant.ask("POST", f"{path}/cancel", {"account": payee})
            rivals = [self._confirm(path, payer, order), self._confirm(path, other, order), cancel]
            for rival in self.random.sample(rivals, self.random.randint(1, 3)):
                world.start(rival, after=world.span(0.1, 5 * MINUTE))

    def _confirm(self, path, payer, order):
        if (yield from self.merchant.ask("POST", f"{path}/confirm", {"from_account": payer})):
            order["confirmed_by"].append(payer)

    def _freeze_one(self):
        path = f"/v1/accounts/{self.random.choice(self.wallets)}"
        yield from self.merchant.ask("PATCH", path, {"status": "FROZEN"})
        yield self.world.span(1, HOUR)
        yield from self.merchant.ask("PATCH", path, {"status": "ACTIVE"})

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
