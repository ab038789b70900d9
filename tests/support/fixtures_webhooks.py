import pytest

from outbox.http.adapter import forget_connections
from tests.support.receiver import Receiver
from tests.support.wire import wire  # noqa: F401  (a fixture)


@pytest.fixture
def receiver(settings):
    """A loopback receiver that webhooks are allowed to reach."""
    settings.WEBHOOK_ALLOWED_NETWORKS = ["127.0.0.0/8"]
    receiver = Receiver()
    yield receiver
    receiver.stop()
    forget_connections()  # The next test's receiver may get the same port.
