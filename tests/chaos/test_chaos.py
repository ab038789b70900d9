"""A tiny run of the real thing, and one that is interrupted."""

import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import pooler
from tests.support.commands import environment, eventually
from tests.support.deploying import slow

pytestmark = slow


def chaos(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "tests.chaos", *arguments],
        cwd=Path(__file__).parents[2],
        env=environment({}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in listing.read_text().split():
                found += [child, *descendants(child)]
    return found


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def test_payments_survive_kills_and_a_crash():
    through = ["--pgbouncer"] if pooler.PGBOUNCER else []
    with chaos("--payments=100", "--kills=4", "--crashes=1", *through) as run:
        output = run.communicate()[0]
    assert run.returncode == 0, output
    assert "by the same 3 worker processes" in output
    assert output.endswith("no breach.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_ctrl_c_leaves_no_process_behind():
    with chaos("--payments=200", "--kills=20") as run:
        next(line for line in run.stdout if "of 200 payments" in line)
        started = descendants(run.pid)
        run.send_signal(signal.SIGINT)
        run.communicate()
    assert run.returncode == 130
    assert len(started) > 10
    eventually(lambda: not any(map(is_alive, started)), seconds=5)
