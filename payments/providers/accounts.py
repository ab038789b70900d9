"""A merchant's provider accounts: adding them, and choosing one for a payment."""

import json
import re
from collections.abc import Mapping
from typing import Any

from rest_framework.exceptions import ValidationError

from outbox.db import rows
from outbox.db.units import Unit
from payments.api import problems
from payments.api.serializers import read
from payments.base.encryption import Secret
from payments.base.errors import Code, Refusal, invalid
from payments.providers import drivers
from payments.providers.models import Kind, Provider

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")


def add(
    unit: Unit, merchant_id: str, name: str, *, kind: Kind, driver: str, settings: Any
) -> Provider:
    name, driver = name.strip().lower(), driver.strip().lower()
    if not _NAME.fullmatch(name):
        raise invalid("name", "A provider's name is up to 64 letters, digits, dots and dashes.")
    if driver == Provider.HOUSE or kind not in drivers.load(driver).kinds:
        raise invalid("kind", f"The {driver} driver cannot be added as a {kind} provider.")
    unit.lock_name(f"providers:{merchant_id}")
    if name == Provider.HOUSE or rows.first(Provider, merchant_id=merchant_id, name=name):
        raise Refusal(Code.ALREADY_EXISTS, f"This merchant already has a provider named {name}.")
    provider = Provider(merchant_id=merchant_id, name=name, kind=kind, driver=driver)
    configure(provider, settings)
    return unit.add(provider)


def change_settings(unit: Unit, provider_id: str, changes: Mapping[str, Any]) -> Provider:
    """Replaces the settings named, such as a new secret. None removes one."""
    provider = unit.lock_one(Provider, provider_id)
    configure(provider, {**json.loads(provider.settings.reveal()), **changes})
    return provider


def configure(provider: Provider, settings: Any) -> None:
    driver = drivers.load(provider.driver)
    try:
        clean = read(driver.settings_shape, settings)
    except ValidationError as error:
        raise invalid("settings", problems.summary(problems.by_field(error))) from None
    driver(provider, clean)  # It may refuse settings that do not suit the provider's kind.
    provider.settings = Secret.seal(json.dumps(clean))


class Roster:
    """One merchant's providers, read once."""

    def __init__(self, merchant_id: str) -> None:
        self._merchant_id = merchant_id
        self._providers = rows.select(Provider, merchant_id=merchant_id)

    def default(self, kind: Kind) -> Provider | None:
        """The first one added of its kind. House gift cards serve until another is added."""
        added = [p for p in self._providers if p.kind == kind and p.name != Provider.HOUSE]
        first = min(added, key=lambda provider: provider.created_at, default=None)
        return first or (self.house() if kind == Kind.GIFT_CARD else None)

    def choose(self, kind: Kind, name: str | None, *, field: str = "provider") -> Provider:
        provider = self.default(kind) if name is None else self._named(name.strip().lower())
        if provider is None or provider.kind != kind:
            named = "" if name is None else f" named {name!r}"
            raise invalid(field, f"This merchant has no {kind} provider{named}.")
        return provider

    def house(self) -> Provider:
        """Every merchant has it. Its row is made when it is first needed."""
        for provider in self._providers:
            if provider.name == Provider.HOUSE:
                return provider
        made = {"kind": Kind.GIFT_CARD, "driver": Provider.HOUSE, "settings": Secret.seal("{}")}
        house, _ = Provider.objects.get_or_create(
            merchant_id=self._merchant_id, name=Provider.HOUSE, defaults=made
        )
        self._providers.append(house)
        return house

    def _named(self, name: str) -> Provider | None:
        if name == Provider.HOUSE:
            return self.house()
        return next((provider for provider in self._providers if provider.name == name), None)
