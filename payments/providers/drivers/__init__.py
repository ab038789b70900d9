"""Finds a driver by name, and imports it only when it is first used."""

import json
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import entry_points

from django.utils.module_loading import import_string

from payments.base.errors import invalid
from payments.providers.contract import Driver
from payments.providers.models import Provider

ENTRY_POINT_GROUP = "paykeel.drivers"
_BUILT_IN = {
    "connector": "connector.Connector",
    "house": "house.House",
    "payplug": "payplug.PayPlug",
    "square": "square.Square",
    "stripe": "stripe.Stripe",
}

_opened: dict[str, Driver] = {}


def names() -> list[str]:
    """The drivers that an operator can choose."""
    return sorted(_loaders().keys() - {Provider.HOUSE})


def is_built_in(provider: Provider) -> bool:
    return provider.driver in _BUILT_IN


def load(name: str) -> type[Driver]:
    if name not in _loaders():
        raise invalid("driver", f"There is no driver {name!r}. Choose from: {', '.join(names())}.")
    return _loaders()[name]()


def of(provider: Provider) -> Driver:
    """The account's driver, kept until its settings change."""
    driver = _opened.get(provider.id)
    if driver is None or driver.provider.settings != provider.settings:
        settings = json.loads(provider.settings.reveal())
        driver = _opened[provider.id] = load(provider.driver)(provider, settings)
    return driver


@cache
def _loaders() -> dict[str, Callable[[], type[Driver]]]:
    added = {point.name: point.load for point in entry_points(group=ENTRY_POINT_GROUP)}
    ours = {name: partial(import_string, f"{__name__}.{path}") for name, path in _BUILT_IN.items()}
    return {**added, **ours}
