import pytest

from tests.checkout.shopper import Shopper


@pytest.fixture
def visit(shop):
    """Makes a session of €100 with a checkout, and returns its shopper."""

    def start(*legs, environ=None, **terms):
        return Shopper(shop.session(*legs, **{"checkout": {}, **terms}), **environ or {})

    return start


@pytest.fixture
def shopper(visit):
    return visit(
        reference="order-42",
        return_url="https://shop.example/thanks?cart=7",
        checkout={"cancel_url": "https://shop.example/cart"},
    )
