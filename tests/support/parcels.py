"""An order with manual capture, as a shop ships it."""

from tests.support.driving import drain


class Order:
    def __init__(self, shop, *legs, submit=True, **terms):
        self.shop = shop
        self.session = shop.session(*legs, capture="manual", submit=submit, **terms)
        self.path = f"/v1/sessions/{self.session['id']}"
        drain()

    def ask(self, amount, final=False, **more):
        body = {"amount": amount, "final": final, **more}
        return self.shop.request("POST", f"{self.path}/capture", body)

    def ship(self, amount, final=False, **more):
        answer = self.ask(amount, final, **more)
        assert answer.status_code == 200, answer.content
        drain()
        return self.now

    @property
    def now(self):
        return self.shop.get(self.path)

    @property
    def captures(self):
        return [(capture["amount"], capture["status"]) for capture in self.now["captures"]]

    @property
    def legs(self):
        return [
            (leg["status"], leg["amount"], leg["amount_authorized"]) for leg in self.now["legs"]
        ]


def books(sandbox):
    return sandbox.books.taken(), sandbox.books.held()
