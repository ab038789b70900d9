import os
import subprocess
import sys

import psycopg
import pytest

from demo.postgres import programs
from demo.postgres.server import Postgres
from ops.errors import CannotRun
from tests.support.commands import eventually

OWNER = """
import pathlib, sys, time
from demo.postgres.server import Postgres
with Postgres(pathlib.Path(sys.argv[1]), durable=False) as server:
    print(server.url(), server.sockets, flush=True)
    time.sleep(60)
"""


def test_the_server_has_one_owner_dies_with_it_and_keeps_its_data(home, pytestconfig, monkeypatch):
    command = [sys.executable, "-c", OWNER, home]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=pytestconfig.rootpath
    ) as p:
        url, sockets = p.stdout.readline().split()
        with psycopg.connect(url) as database:
            database.execute("CREATE TABLE kept AS SELECT 42")
            assert database.execute("SHOW listen_addresses").fetchone() == ("",)
        with monkeypatch.context() as impatient:
            impatient.setattr("time.sleep", lambda seconds: None)
            with pytest.raises(CannotRun, match="already running"):
                Postgres(home).start()
        p.kill()

    eventually(lambda: not os.path.exists(sockets))  # noqa: PTH110
    with Postgres(home) as again, psycopg.connect(again.url()) as database:
        assert database.execute("TABLE kept").fetchone() == (42,)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs the server as another user")
def test_a_folder_that_nobody_cannot_reach_is_explained_and_left_closed(tmp_path):
    with pytest.raises(CannotRun, match="set PAYKEEL_HOME"):
        Postgres(tmp_path / "home").start()
    assert tmp_path.stat().st_mode & 0o077 == 0


def test_missing_programs_come_with_the_command_that_installs_them(monkeypatch):
    monkeypatch.setattr(programs, "versions", dict)
    with pytest.raises(CannotRun, match="install postgresql"):
        programs.find()
