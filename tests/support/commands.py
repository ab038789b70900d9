"""Runs Paykeel's commands as an operator does: in a process of their own."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

MANAGE = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]


def paykeel(*arguments, input="", **settings):
    """Run a command to its end. A setting of None is taken out of the environment."""
    return subprocess.run(
        [*MANAGE, *arguments],
        env=environment(settings),
        input=input,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


@contextmanager
def started(*arguments, **settings):
    """A command that keeps running. Its standard error is the test's."""
    command = [*MANAGE, *arguments]
    with subprocess.Popen(
        command, env=environment(settings), stdout=subprocess.PIPE, text=True
    ) as p:
        try:
            yield p
        finally:
            p.kill()


def environment(settings):
    return {
        name: str(value) for name, value in (os.environ | settings).items() if value is not None
    }


def program(name, *, first=None):
    """Its path, looking in the folder `first` before the usual ones. Skips a test without it."""
    folders = [first, str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    return found or pytest.skip(f"it needs {name}")


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result
