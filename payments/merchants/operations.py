import hashlib
import secrets
import zoneinfo
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from django.utils import timezone

from outbox.db import rows
from outbox.db.units import Unit
from payments.base import ids
from payments.base.errors import invalid, not_found
from payments.base.text import UNSTORABLE
from payments.merchants import recent_keys
from payments.merchants.models import ApiKey, Merchant, Scope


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


def issue_key(
    unit: Unit,
    merchant: Merchant,
    *,
    scopes: Sequence[str] | None = None,
    last_day: date | None = None,
) -> str:
    """Returns the key, which is not stored and cannot be shown again. No `scopes` means all."""
    key = f"paykeel_sk_{secrets.token_hex(32)}"
    unit.create(
        ApiKey,
        merchant_id=merchant.id,
        digest=_digest(key),
        last4=key[-4:],
        scopes=None if scopes is None else _checked_scopes(scopes),
        expires_at=last_day and _end_of(last_day, merchant, unit.now),
    )
    return key


def revoke_key(unit: Unit, key_id: str) -> ApiKey:
    key = unit.lock_one(ApiKey, key_id)
    key.revoked_at = key.revoked_at or unit.now
    recent_keys.outwait()
    return key


def authenticate(key: str) -> ApiKey | None:
    now = timezone.now()
    found = recent_keys.find(_digest(key), now)
    return found if found and found.status_at(now) == "ACTIVE" else None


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


def _checked_scopes(names: Sequence[str]) -> list[str]:
    wanted = {name.strip().lower() for name in names}
    if unknown := wanted - set(Scope.values):
        raise invalid("scopes", f"{min(unknown)!r} is not one of {', '.join(Scope.values)}.")
    return [scope for scope in Scope.values if scope in wanted]


def _end_of(day: date, merchant: Merchant, now: datetime) -> datetime:
    zone = zoneinfo.ZoneInfo(merchant.time_zone)
    if day < now.astimezone(zone).date() or day.year > 9000:
        raise invalid("expires", "A key's last day is today or later, and before the year 9001.")
    return datetime.combine(day + timedelta(days=1), time.min, zone)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
