"""Prepares a checkout for `./run COMMAND`. It runs before any library is there to import."""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from demo.postgres import programs

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
CONSTRAINTS = ROOT / "constraints.txt"

# Debian would also make a PostgreSQL server that starts at every boot. We need only its programs.
APT = """
set -e
export DEBIAN_FRONTEND=noninteractive
if [ "$1" = postgresql ]; then
    option=/etc/postgresql-common/createcluster.d/paykeel.conf
    trap 'rm -f $option' EXIT
    trap 'exit 1' HUP INT TERM
    mkdir -p "${option%/*}"
    echo "create_main_cluster = false" >$option
fi
apt-get -qq update
apt-get -qq install --yes --no-install-recommends "$1" >/dev/null
"""


def prepare(command: str) -> None:
    with CONSTRAINTS.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A server and a worker are often started together.
        may_install_packages = command in ("demo", "test")
        if not (PYTHON.exists() and (VENV / "bin" / "pip").exists()):
            make_environment(may_install_packages)
        install_libraries(extra=command if command in ("test", "lint", "benchmark") else None)
        for setting, extra in {"REDIS_URL": "redis", "EVENT_BROKER_URL": "rabbitmq"}.items():
            if os.environ.get(setting):
                install_libraries(extra)
        if may_install_packages and not programs.versions():
            install_package("postgresql")


def make_environment(may_install_packages: bool) -> None:
    if not importlib.util.find_spec("ensurepip"):  # Debian ships it apart from Python.
        package = f"python3.{sys.version_info.minor}-venv"
        if not may_install_packages:
            sys.exit(f"Python's venv is not installed: run `sudo apt-get install {package}`.")
        install_package(package)
    say(f"Making {VENV}")
    run(sys.executable, "-m", "venv", VENV)


def install_libraries(extra: str | None) -> None:
    """Install the dependencies, unless these very ones were installed before."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"].get(extra, [])
    fingerprint = hashlib.sha256(repr(wanted).encode() + CONSTRAINTS.read_bytes()).hexdigest()
    receipt = VENV / f"installed-{extra or 'base'}"
    if not receipt.exists() or receipt.read_text() != fingerprint:
        say("Installing Paykeel's libraries")
        pip = [PYTHON, "-m", "pip", "install", "-qq", "--disable-pip-version-check"]
        run(*pip, "--constraint", CONSTRAINTS, *wanted)
        receipt.write_text(fingerprint)


def install_package(name: str) -> None:
    say(f"The system package {name} is missing: installing it")
    if shutil.which("apt-get"):
        command = [*(["sudo"] if os.geteuid() else []), "sh", "-c", APT, "sh", name]
        if not shutil.which(command[0]) or subprocess.call(command):
            sys.exit(f"Could not install {name}. As root, run `apt-get install {name}`.")
    elif shutil.which("brew"):
        run("brew", "install", name)
    else:
        sys.exit(f"Neither apt-get nor Homebrew is here: install {name}, and try again.")


def run(*command: object) -> None:
    words = [str(word) for word in command]
    if not shutil.which(words[0]) or subprocess.call(words):
        sys.exit(f"Could not finish installing. This step failed: {' '.join(words)}")


def say(step: str) -> None:
    sys.stderr.write(f"{step}...\n")


if __name__ == "__main__":
    prepare(command=sys.argv[1] if sys.argv[1:] else "help")
