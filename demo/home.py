"""PAYKEEL_HOME, where the demo keeps its database and keys, and how other commands join it."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from ops.errors import CannotRun

T = TypeVar("T")

# These go with the demo's database, so they win over whatever the environment says.
OVERRIDES = ("DATABASE_URL", "SECRET_KEY", "ENCRYPTION_KEYS")


def folder() -> Path:
    if chosen := os.environ.get("PAYKEEL_HOME", "").strip():
        return Path(chosen).expanduser().absolute()
    # PostgreSQL will not run as root, and no other user can reach root's own folders.
    return Path("/var/lib/paykeel") if os.geteuid() == 0 else platformdirs.user_data_path("paykeel")


def join() -> None:
    """Take on the settings of the demo that is running."""
    running = _read().get("running")
    if not running or not Path(running["sockets"]).exists():
        raise CannotRun(f"DATABASE_URL is not set, and no demo is running from {folder()}.")
    for name, value in running["settings"].items():
        if name in OVERRIDES or not os.environ.get(name):
            os.environ[name] = value


def announce(settings: dict[str, str], *, sockets: Path) -> None:
    """Let commands join for as long as `sockets` exists, which is as long as the database runs."""
    remember("running", {"settings": settings, "sockets": str(sockets)})


def remembered(name: str, make: Callable[[], T]) -> T:
    """What `make` gave on the demo's first run."""
    if name not in _read():
        remember(name, make())
    value: T = _read()[name]
    return value


def remember(name: str, value: object) -> None:
    draft = folder() / "demo.json.new"
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(_read() | {name: value}, indent=2))
    draft.replace(folder() / "demo.json")


def _read() -> dict[str, Any]:
    try:
        return dict(json.loads((folder() / "demo.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return {}
