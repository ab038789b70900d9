import pytest

from outbox.db import units
from payments.merchants import operations as merchants
from payments.merchants.models import ApiKey


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic abc", "Bearer é\xff"])
def test_a_request_without_a_valid_key_is_refused(bare_shop, header):
    refusal = bare_shop.refused("GET", "/v1/events", headers={"Authorization": header})
    assert refusal == (401, "unauthenticated")


def test_the_scheme_may_be_in_any_letter_case(bare_shop):
    headers = {"Authorization": f" bearer  {bare_shop.api_key} "}
    assert bare_shop.ok("GET", "/v1/events", headers=headers) == {"results": [], "cursor": "0"}


def test_a_revoked_key_stops_working_at_once(bare_shop):
    with units.begin("test") as unit:
        merchants.revoke_key(unit, ApiKey.objects.get().id)
    assert bare_shop.refused("GET", "/v1/events") == (401, "unauthenticated")


def test_the_key_itself_is_not_stored(bare_shop):
    assert bare_shop.api_key not in str(ApiKey.objects.values().get())
