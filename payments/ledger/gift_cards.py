"""The merchant's own gift cards. Each is an account that whoever knows its code can spend."""

import hashlib
import re
import secrets
import unicodedata
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from outbox.db import rows
from outbox.db.units import Unit
from payments.base.encryption import Secret
from payments.base.errors import invalid, not_found
from payments.events import history
from payments.ledger import accounts, transfers
from payments.ledger.models import Account, GiftCard, Kind
from payments.merchants.models import Merchant

# Crockford's base 32, which leaves out the letters that people take for digits.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOKALIKES = str.maketrans("OIL", "011")
# 100 bits, of which 80 are still secret to someone who has seen `last4`.
_GROUPS = 5


def issue(
    unit: Unit, merchant_id: str, *, amount: int, currency: str, expires_at: date | None = None
) -> GiftCard:
    """`expires_at` is a moment, or the last day on which the card pays."""
    if expires_at and not isinstance(expires_at, datetime):
        expires_at = _end_of(expires_at, merchant_id)
    if expires_at and expires_at <= unit.now:
        raise invalid("expires_at", "Must be in the future.")
    code = "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(_GROUPS))
    shared = {"merchant_id": merchant_id, "currency": currency, "created_at": unit.now}
    card = GiftCard(
        **shared,
        amount=amount,
        digest=digest(code),
        code=Secret.seal(code),
        last4=code[-4:],
        expires_at=expires_at,
    )
    card.account = unit.add(Account(**shared, kind=Kind.GIFT_CARD, owner=card.id))
    history.create(unit, card)
    funding = accounts.house_account(unit, merchant_id, Kind.FUNDING, currency)
    transfers.pay(unit, funding, [transfers.Move(card.account, amount)], source=card.id)
    return card


def disable(unit: Unit, merchant_id: str, card_id: str, *, reason: str = "") -> GiftCard:
    """Stops the card from paying, for good. Refunds still reach it."""
    for card in unit.lock(GiftCard, id=card_id, merchant_id=merchant_id):
        if card.status != GiftCard.Status.DISABLED:
            history.transition(unit, card.disable, reason=reason)
        return card
    raise not_found("gift card")


def find(merchant_id: str, code: str, *, lock: bool = False) -> GiftCard | None:
    return rows.first(GiftCard, lock=lock, digest=digest(code), merchant_id=merchant_id)


def _end_of(day: date, merchant_id: str) -> datetime:
    (merchant,) = rows.select(Merchant, id=merchant_id)
    next_day = day if day == date.max else day + timedelta(days=1)
    return datetime.combine(next_day, time.min, ZoneInfo(merchant.time_zone))


def digest(code: str) -> str:
    """The same however the code was typed: in any case, and with any spaces or dashes."""
    plain = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", code)).upper()
    return hashlib.sha256(plain.translate(_LOOKALIKES).encode()).hexdigest()
