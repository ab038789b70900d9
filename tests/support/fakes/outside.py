"""A shop's staff and a bank, who act alike at every fake. Each act takes a payment's reference.

`refund` and `dispute` return the new reference, and `notifications` what the provider would post.
"""

import json


class AtSandbox:
    def __init__(self, books):
        self.books, self._keys = books, []

    def capture(self, reference, amount):
        self._note(self.books.outside.capture(reference, amount))

    def release(self, reference):
        self._note(self.books.outside.release(reference))

    def refund(self, reference, amount):
        return self._note(self.books.outside.refund(reference, amount))

    def fail_refund(self, reference):
        self.books.take_back(reference)
        self._note(self.books.find(reference))

    def dispute(self, reference, amount):
        return self._note(self.books.outside.dispute(reference, amount))

    def decide(self, reference, status):
        self._note(self.books.outside.update_dispute(reference, status))

    def notifications(self):
        keys, self._keys = self._keys, []
        headers = {"Authorization": "Bearer sandbox-secret"}
        return [(headers, json.dumps({"key": key}).encode()) for key in keys]

    def _note(self, movement):
        self._keys.append(movement.payment.key)
        return movement.reference


class AtStripe:
    def __init__(self, books):
        self.books = books

    def capture(self, reference, amount):
        self.books.capture(self.books.objects[reference], amount)

    def release(self, reference):
        self.books.cancel(self.books.objects[reference])

    def refund(self, reference, amount):
        return self.books.create_refund(reference, amount, {})["id"]

    def fail_refund(self, reference):
        self.books.fail_refund(reference)

    def dispute(self, reference, amount):
        return self.books.dispute(reference, amount)["id"]

    def decide(self, reference, status):
        self.books.update_dispute(reference, status)

    def notifications(self):
        return self.books.notifications()


class AtPayPlug:
    def __init__(self, books):
        self.books, self._records = books, []

    def capture(self, reference, amount):
        payment = self.books.change(self.books.payments[reference], {"captured": True})
        payment["amount"] = amount
        self._records.append(payment)

    def release(self, reference):
        self._records.append(self.books.change(self.books.payments[reference], {"aborted": True}))

    def refund(self, reference, amount):
        refund = self.books.refund(self.books.payments[reference], amount=amount, metadata=None)
        self._records.append(refund)
        return refund["id"]

    def notifications(self):
        records, self._records = self._records, []
        return [({}, json.dumps(record).encode()) for record in records]


def of(driver, books):
    actor = {"connector": AtSandbox, "stripe": AtStripe, "payplug": AtPayPlug}.get(driver)
    return actor and actor(books)
