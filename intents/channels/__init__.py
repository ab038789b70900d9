"""The ways that money moves. Every module here that defines a `Channel` adds one."""

import importlib
import pkgutil

from intents.channels.base import Channel

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

CHANNELS: dict[str, Channel] = {kind.name: kind() for kind in Channel.__subclasses__()}
