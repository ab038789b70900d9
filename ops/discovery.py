"""Finds the rules that each app keeps for an operator's command."""

from importlib import import_module
from typing import Any

from django.apps import apps
from django.utils.module_loading import module_has_submodule


def find(module: str, name: str) -> list[Any]:
    """What each installed app has under that name in its `audit` or `recovery` module."""
    having = [app for app in apps.get_app_configs() if module_has_submodule(app.module, module)]
    modules = [import_module(f"{app.name}.{module}") for app in having]
    return [getattr(each, name) for each in modules if hasattr(each, name)]


def gather(module: str, name: str) -> list[Any]:
    """The same, for a name under which each app has a list: all of them in one."""
    return [item for items in find(module, name) for item in items]
