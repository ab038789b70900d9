import hashlib
import secrets
import zoneinfo

from outbox.db import rows
from outbox.db.units import Unit
from payments.base import ids
from payments.base.errors import invalid, not_found
from payments.base.text import UNSTORABLE
from payments.merchants.models import ApiKey, Merchant


def create(unit: Unit, name: str, *, time_zone: str = "UTC") -> Merchant:
    return unit.add(Merchant(name=_checked_name(name), time_zone=zone_name(time_zone)))


def change(
    unit: Unit, merchant_id: str, *, name: str | None = None, time_zone: str | None = None
) -> Merchant:
    """Limits follow a new zone at once. Gift cards keep the expiry that they were given."""
    merchant = unit.lock_one(Merchant, merchant_id)
    if name is not None:
        merchant.name = _checked_name(name)
    if time_zone is not None:
        merchant.time_zone = zone_name(time_zone)
    return merchant


def get(merchant_id: str) -> Merchant:
    if merchant := rows.first(Merchant, id=ids.clean(merchant_id)):
        return merchant
    raise not_found("merchant")


def issue_key(unit: Unit, merchant: Merchant) -> str:
    """Returns the key, which is not stored and cannot be shown again."""
    key = f"paykeel_sk_{secrets.token_hex(32)}"
    unit.add(ApiKey(merchant_id=merchant.id, digest=_digest(key), last4=key[-4:]))
    return key


def revoke_key(unit: Unit, key_id: str) -> ApiKey:
    key = unit.lock_one(ApiKey, key_id)
    key.revoked_at = key.revoked_at or unit.now
    return key


def authenticate(key: str) -> ApiKey | None:
    found = rows.first(ApiKey, digest=_digest(key))
    return found if found and not found.revoked_at else None


def zone_name(text: str) -> str:
    """The time zone's proper name, whatever its letter case."""
    zones = {zone.lower(): zone for zone in zoneinfo.available_timezones()}
    if zone := zones.get(text.strip().replace(" ", "_").lower()):
        return zone
    raise invalid("time_zone", f"{text!r} is not a time zone. Use a name such as Europe/Paris.")


def _checked_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= 200 or UNSTORABLE.search(name):
        raise invalid("name", "A merchant's name is 1 to 200 characters of text.")
    return name


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
