"""Kubernetes restarts a worker or a sweeper that hangs, and leaves alone one that only waits."""

import os
import subprocess
import time

import pytest
import yaml
from django.core.management.base import CommandError
from django.db import OperationalError

from outbox import loop
from tests.support.deploying import DEPLOY


def probe_passes(file):
    patch = yaml.safe_load((DEPLOY / "kubernetes/loops/liveness.yaml").read_text())
    (container,) = patch["spec"]["template"]["spec"]["containers"]
    env = os.environ | {container["env"][0]["name"]: str(file)}
    command = container["livenessProbe"]["exec"]["command"]
    return subprocess.run(command, env=env, check=False).returncode == 0


def turn_once_in_an_outage():
    def step():
        stop.request()
        raise OperationalError

    loop.repeat(step, stop := loop.Stop())


def test_the_probe_passes_for_as_long_as_the_loop_turns(transactional_db, settings, tmp_path):
    settings.LIVENESS_FILE = str(file := tmp_path / "alive")
    assert not probe_passes(file)
    turn_once_in_an_outage()
    assert probe_passes(file)

    os.utime(file, (time.time() - 150,) * 2)
    assert not probe_passes(file)
    turn_once_in_an_outage()
    assert probe_passes(file)


def test_a_file_that_cannot_be_written_stops_the_start_by_name(settings, tmp_path):
    settings.LIVENESS_FILE = str(tmp_path / "missing" / "alive")
    with pytest.raises(CommandError, match="LIVENESS_FILE"):
        turn_once_in_an_outage()
