from itertools import count

import pytest

from payments.sandbox.books import Books


class Caller:
    """Sends well-formed operations, each under a new key, to books or to a server."""

    def __init__(self, send):
        self.send = send
        self.keys = (f"key:{number}" for number in count(1))

    def open(self, type, token, amount=1000, **more):
        body = {"key": next(self.keys), "type": type, "amount": amount, "currency": "EUR"}
        body |= {"token": token, **more}
        return body | self.send(body)

    def follow(self, type, original, amount=None, **more):
        names = {"original_key": original["key"], "original_reference": original["reference"]}
        return self.open(type, None, amount or original["amount"], **names | more)


class Clock:
    now = 1_800_000_000

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def books(clock):
    return Books(clock=clock, late_seconds=10)


@pytest.fixture
def shop(books):
    return Caller(books.perform)
