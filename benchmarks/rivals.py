"""The peers' side: installs them, and has one clear a backlog."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from os import environ
from pathlib import Path

import platformdirs

from benchmarks import backlog, checks, machine, work
from benchmarks.bench import Bench
from benchmarks.contest import Trial
from benchmarks.results import Sample
from benchmarks.stub.books import Books
from config import install
from webhooks import signing

_REQUIREMENTS = Path(__file__).parent / "peers" / "requirements.txt"


def paying(
    bench: Bench, peer: str, payments: int, *, delay: float, calls: tuple[int, ...]
) -> dict[str, Trial]:
    """A trial for each number of calls in flight that may suit the peer."""
    return {_in_flight(n): partial(_pay, bench, peer, payments, delay, n) for n in calls}


def delivering(
    bench: Bench, peer: str, webhooks: int, *, calls: tuple[int, ...]
) -> dict[str, Trial]:
    return {_in_flight(n): partial(_deliver, bench, peer, webhooks, n) for n in calls}


def _in_flight(calls: int) -> str:
    return "1 call" if calls == 1 else f"{calls} calls"


def _pay(bench: Bench, peer: str, payments: int, delay: float, calls: int) -> Sample:
    bench.stub.reset(delay=delay)
    sample, books = _drain(bench, peer, "payments", payments, calls)
    checks.paid(books, payments)
    completed = "shop_payment WHERE status = 'COMPLETED'"
    checks.stored({completed: payments, "shop_history": 4 * payments})
    return sample


def _deliver(bench: Bench, peer: str, webhooks: int, calls: int) -> Sample:
    bench.stub.reset()
    sample, books = _drain(bench, peer, "webhooks", webhooks, calls)
    checks.delivered(books, webhooks)
    return sample


def _drain(bench: Bench, peer: str, kind: str, count: int, calls: int) -> tuple[Sample, Books]:
    program = [str(_python()), "-m", f"benchmarks.peers.on_{peer}"]
    bench.new_database(template="template0")
    with _broker(bench, needed=peer == "celery") as broker:
        secret = signing.new_secret()
        settings = {"STUB_URL": bench.stub.url, "WEBHOOK_SECRET": secret, "BROKER_URL": broker}
        queuing = subprocess.run(
            [*program, kind, str(count)],
            cwd=install.ROOT,
            env=environ | settings,
            capture_output=True,
            text=True,
            check=False,
        )
        if queuing.returncode:
            raise checks.NotDone(f"{peer} could not queue its work:\n{queuing.stderr[-2000:]}")
        with bench.start(*[[*program, "work", str(calls)]] * work.PROCESSES, **settings):
            return backlog.drain(bench, count, secret=secret)


@contextmanager
def _broker(bench: Bench, *, needed: bool) -> Iterator[str]:
    if not needed:
        yield ""
        return
    if not shutil.which("redis-server"):
        install.install_package("redis-server")
    port = machine.free_port()
    with bench.start(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]):
        bench.wait_for_port(port)
        yield f"redis://127.0.0.1:{port}"


@cache
def _python() -> Path:
    home = platformdirs.user_cache_path("paykeel") / "benchmark-peers"
    python, receipt = home / "bin" / "python", home / "installed.txt"
    if not receipt.exists() or receipt.read_text() != _REQUIREMENTS.read_text():
        install.say(f"Installing the peers in {home}")
        install.run(sys.executable, "-m", "venv", "--clear", home)
        pip = [python, "-m", "pip", "install", "-qq", "--disable-pip-version-check"]
        install.run(*pip, "--requirement", _REQUIREMENTS)
        shutil.copy(_REQUIREMENTS, receipt)
    return python
