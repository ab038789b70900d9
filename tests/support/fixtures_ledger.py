import pytest

from tests.support.wallets import Wallets


@pytest.fixture
def wallets(bare_shop):
    """The wallet routes of `bare_shop`. Ask for `shop` as well to have a bank and cards."""
    return Wallets(bare_shop)
