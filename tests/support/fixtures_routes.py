import pytest

from tests.support.routes import Stock


@pytest.fixture
def stock(shop, receiver):
    return Stock(shop, receiver)
