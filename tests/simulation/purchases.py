"""One purchase, as its merchant and its shopper live it."""

from tests.simulation.merchant import visit
from tests.simulation.world import DAY, HOUR, MINUTE

_PAID = ("COMPLETED", "PARTIALLY_REFUNDED", "FULLY_REFUNDED")
_ENDED = ("FAILED", "EXPIRED", "CANCELED")


class Purchase:
    def __init__(self, house, stranger, reference):
        merchant = house.merchant
        self.house = house
        self.merchant, self.stranger, self.reference = merchant, stranger, reference
        self.world, self.random = merchant.world, merchant.world.random
        self.amount = self.random.randint(100, 10_000)
        self.attempts = 0
        # For the auditor: the amount agreed to, each leg's tender, and the accepted refunds.
        self.order = {"amount": self.amount, "tenders": [], "refunds": [], "heard": {}}
        merchant.orders[reference] = self.order

    def live(self):
        world, tenders = self.world, self._tenders()
        at_once = world.chance(0.85)
        terms = {
            "amount": self.amount,
            "currency": "EUR",
            "reference": self.reference,
            "legs": tenders if at_once else [],
            "submit": at_once,
            "capture": "manual" if world.chance(0.2) else "automatic",
            "max_attempts": self.random.choice([1, 1, 3]),
            "expires_in": int(world.span(1, HOUR)) if world.chance(0.2) else 6 * DAY,
            "return_url": "https://shop.invalid/thanks",
        }
        if world.chance(0.4):
            terms["checkout"] = {}
        session = yield from self.merchant.ask("POST", "/v1/sessions", terms)
        if session is None:
            del self.merchant.orders[self.reference]
            return
        self.id, self.path = session["id"], f"/v1/sessions/{session['id']}"
        self.order["tenders"] += terms["legs"]
        self.attempts += at_once
        if world.chance(0.1):
            world.start(self._post("cancel"), after=world.span(0.01, 10 * MINUTE))
        if world.chance(0.04):
            world.later(world.span(0.01, HOUR), self._trespass)
        if not at_once:
            yield from self._collect([tender for tender in tenders if tender["type"] != "card"])
        yield from self._follow()

    @property
    def _session(self):
        return self.merchant.latest[self.id]

    def _follow(self):
        """Acts on each piece of news, until the payment is over or the shopper loses patience."""
        seen = None
        while self.world.age < 10 * DAY and self._session["status"] not in _ENDED:
            session = self._session
            if session["status"] in _PAID:
                yield from self._refund()
                return
            if session["version"] != seen:
                seen = session["version"]
                yield from self._react(session)
            yield self.world.pause() / 2

    def _react(self, session):
        if session["next_action"]:
            self.world.later(self.world.span(0.5, MINUTE), self._face, session["next_action"])
            if session["checkout_url"] and self.world.chance(0.5):
                yield from self._leave_card_page()
        elif session["status"] == "COLLECTING" and session["failure_code"]:
            yield from self._collect([self._gift()] if self.world.chance(0.3) else [])
        elif session["status"] == "AUTHORIZED" and self.world.chance(0.9):
            yield self.world.span(0.1, HOUR)
            amount = self.amount - self.random.choice([0, self.random.randrange(self.amount // 2)])
            if (yield from self._post("capture", {"amount": amount})):
                self.order["amount"] = amount

    def _leave_card_page(self):
        """In one tab, while another may be finishing that page."""
        yield self.world.span(0.5, MINUTE)
        form = {"do": "change", "attempt": self.attempts}
        status, _ = visit("POST", self._session["checkout_url"], form=form)
        self.world.note(self.reference, "leaves the card page", status)
        yield from self.merchant.ask("GET", self.path)
        if self._session["status"] == "COLLECTING" and not self._session["failure_code"]:
            self.world.faults["shopper leaves the card page"] += 1
            yield from self._collect([self._gift()] if self.world.chance(0.3) else [])

    def _collect(self, tenders):
        for tender in tenders:
            yield from self._add(tender)
            yield self.world.span(0.1, 10)
        if self._session["legs"] and self.world.chance(0.25):
            leg = self.random.choice(self._session["legs"])
            yield from self.merchant.ask("DELETE", f"{self.path}/legs/{leg['id']}")
            if tenders and self.world.chance(0.5):
                yield from self._add(tenders[0])  # Perhaps the card whose money is on its way back.
        if self.world.chance(0.1):
            return  # The shopper walks away.
        yield from self.merchant.ask("GET", self.path)
        if self._session["amount_remaining"] >= 50:
            yield from self._add(self._card(amount=self._session["amount_remaining"]))
        self.attempts += bool((yield from self._post("submit")))

    def _add(self, tender):
        if (yield from self._post("legs", tender)):
            self.order["tenders"].append(tender)

    def _face(self, action):
        """The shopper at the bank's page."""
        reference = action["url"].rpartition("/")[2]
        (provider,) = [p for p in self.merchant.providers.values() if reference in p.operations]
        if self.world.chance(0.85):
            challenge = provider.operations[reference]
            provider.end_challenge(challenge, passed=self.world.chance(0.85))
            if self.world.chance(0.7):
                visit("GET", challenge.return_url)

    def _refund(self):
        for _ in range(self.random.choice([0, 0, 0, 0, 1, 3])):
            yield self.world.span(0.01, self.random.choice([HOUR, 20 * DAY]))
            heard = self.merchant.heard_of(self.id)
            terms = {"allocation": self.random.choice(["gift_first", "card_first", "proportional"])}
            if self.world.chance(0.7):
                terms["amount"] = self.random.randint(1, self.amount * 2 // 3)
            if self.world.chance(0.2):
                terms["leg"] = self.random.choice(self._session["legs"])["id"]
            if refund := (yield from self._post("refunds", terms)):
                self.order["refunds"].append((refund["id"], terms.get("amount")))
                self.order["heard"][refund["id"]] = heard

    def _trespass(self):
        for method, tail in [("GET", ""), ("POST", "/cancel"), ("POST", "/refunds")]:
            status, _ = self.stranger.send(method, self.path + tail, key=self.id + tail)
            if status != 404:
                self.merchant.complaints.append(f"A stranger got {status} from {self.path}{tail}")

    def _post(self, action, body=None):
        return self.merchant.ask("POST", f"{self.path}/{action}", body)

    def _tenders(self):
        tenders = [self._gift() for _ in range(self.random.choice([0, 1, 1, 1, 2]))]
        if self.world.chance(0.08):  # They cover it, but the first leaves a card too little.
            rest = self.random.randint(1, 49)
            tenders = [self._gift_of(self.amount - rest), self._gift_of(rest)]
        if tenders and self.world.chance(0.05):
            tenders.append(tenders[0])  # The same card, typed in twice.
        if self.world.chance(0.12):
            tenders.append(self._card(amount=max(50, self.amount // 4)))
        return tenders + [self._card()] * (not tenders or self.world.chance(0.95))

    def _gift(self):
        kind = "gift" if self.world.chance(0.98) else "unknown"
        balance = self.random.randint(0, self.amount * 5 // 4)
        tender = self._gift_of(balance, kind)
        if self.world.chance(0.2):
            tender = self.house.tender()
        if self.world.chance(0.4):
            tender["amount"] = self.random.randint(1, self.amount // 3)
        return tender

    def _gift_of(self, balance, kind="gift"):
        return {"type": "gift_card", "token": f"{kind}/{self.reference}/{balance}"}

    def _card(self, **terms):
        token = {"token": f"card/{self.reference}"}
        hosted = self.world.chance(0.05)  # Typed in at the provider, so Paykeel sees no token.
        return {"type": "card", **({"provider_options": token} if hosted else token), **terms}
