from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone

from outbox.db import units
from payments.merchants import operations as merchants
from payments.merchants import recent_keys
from payments.merchants.models import ApiKey
from tests.support.database import RoundTrips


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic abc", "Bearer é\xff"])
def test_a_request_without_a_valid_key_is_refused(bare_shop, header):
    refusal = bare_shop.refused("GET", "/v1/events", headers={"Authorization": header})
    assert refusal == (401, "unauthenticated")


def test_the_scheme_may_be_in_any_letter_case(bare_shop):
    headers = {"Authorization": f" bearer  {bare_shop.api_key} "}
    assert bare_shop.ok("GET", "/v1/events", headers=headers) == {"results": [], "cursor": "0"}


@pytest.fixture
def remembering(monkeypatch):
    """Keys are remembered as usual, by a clock that only a sleep moves."""
    slept = []
    clock = SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append)
    monkeypatch.setattr(recent_keys, "time", clock)
    monkeypatch.setattr(recent_keys, "TRUSTED_SECONDS", 0.1)


@pytest.mark.usefixtures("remembering")
def test_a_key_that_was_just_read_is_not_read_again_but_still_expires(bare_shop, clock):
    ApiKey.objects.update(expires_at=timezone.now() + timedelta(hours=1))
    assert merchants.authenticate(bare_shop.api_key)
    with RoundTrips() as queries:
        assert merchants.authenticate(bare_shop.api_key)
        clock.shift(3600)
        assert merchants.authenticate(bare_shop.api_key) is None
    assert len(queries) == 0


@pytest.mark.usefixtures("remembering")
def test_a_revoked_key_stops_working_at_once(bare_shop):
    bare_shop.get("/v1/events")
    with units.begin("test") as unit:
        merchants.revoke_key(unit, ApiKey.objects.get().id)
    assert bare_shop.refused("GET", "/v1/events") == (401, "unauthenticated")


def test_the_key_itself_is_not_stored(bare_shop):
    assert bare_shop.api_key not in str(ApiKey.objects.values().get())
