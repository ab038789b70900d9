"""Finds PostgreSQL's server programs. `./run` imports this before any library is installed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from ops.errors import CannotRun

OLDEST_VERSION = 14

# Debian, Red Hat and Homebrew keep the server off the PATH, in a folder for each version.
FOLDERS = [
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
]


def find(version: int | None = None) -> Path:
    """The folder of `initdb` and `postgres`: of the major `version` if given, else the newest."""
    installed = versions()
    if version and installed and version not in installed:
        raise CannotRun(f"This database was made by PostgreSQL {version}, which is not installed.")
    if not installed:
        install = "brew" if sys.platform == "darwin" else "sudo apt-get"
        raise CannotRun(
            f"PostgreSQL {OLDEST_VERSION} or later is not installed: "
            f"run `{install} install postgresql`."
        )
    return installed[version or max(installed)]


def versions() -> dict[int, Path]:
    folders = [folder for pattern in FOLDERS for folder in Path("/").glob(pattern)]
    if initdb := shutil.which("initdb"):
        folders.insert(0, Path(initdb).resolve().parent)
    found = {_version(folder): folder for folder in folders if (folder / "postgres").exists()}
    return {version: folder for version, folder in found.items() if version >= OLDEST_VERSION}


def _version(folder: Path) -> int:
    banner = subprocess.run(
        [folder / "postgres", "-V"], capture_output=True, text=True, check=False
    )
    return int(number[0]) if (number := re.search(r"\d+", banner.stdout)) else 0
