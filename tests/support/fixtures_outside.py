import pytest

from tests.support.driving import drain
from tests.support.operating import breaches
from tests.support.outside import key_of, notify


@pytest.fixture
def hear(shop, sandbox):
    """Delivers a notification about a leg, runs the worker, and returns the audited session."""

    def hear(session, leg=-1):
        provider = shop.providers[session["legs"][leg]["provider"]]
        notify(provider, sandbox, key_of(session, leg))
        drain()
        assert breaches() == []
        return shop.reload(session)

    return hear
