"""Three machines' worth of etcd, Patroni and PostgreSQL on loopback, run from deploy/patroni."""

import os
import secrets
import shutil
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import requests

from demo.postgres import programs
from demo.postgres.server import make_private, unprivileged
from ops.errors import CannotRun
from tests.chaos.processes import Group, wait_for
from tests.support.loopback import free_ports, new_client

RECIPE = Path(__file__).parents[2] / "deploy" / "patroni"
IS_INSTALLED = bool(shutil.which("patroni") and shutil.which("etcd"))

_ADDRESSES = ["127.0.0.11", "127.0.0.12", "127.0.0.13"]
_PORTS = ["POSTGRES_PORT", "PATRONI_PORT", "ETCD_CLIENT_PORT", "ETCD_PEER_PORT"]
_PASSWORDS = ["PAYKEEL", "SUPERUSER", "REPLICATION", "PATRONI"]


class Cluster:
    def __init__(self, home):
        if not IS_INSTALLED:
            raise CannotRun(
                "The cluster needs `sudo apt-get install patroni etcd-server python3-etcd`."
            )
        home.chmod(0o711)
        shared = {
            "MEMBERS": " ".join(_ADDRESSES),
            "POSTGRES_BIN": programs.find(),
            **dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True)),
            **{f"{name}_PASSWORD": secrets.token_hex(24) for name in _PASSWORDS},
        }
        self.machines = [Machine(home, address, shared) for address in _ADDRESSES]

    def __enter__(self):
        with ExitStack() as stack:
            for machine in self.machines:
                stack.callback(machine.kill)
                machine.start()
            self.wait_until_whole()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def url(self):
        return subprocess.check_output([self.machines[0].node, "url"], text=True).strip()

    def primary(self):
        return next((machine for machine in self.machines if machine.is_a("primary")), None)

    def wait_until_whole(self):
        """Until it could lose any one machine again."""

        def is_whole():
            standbys = [machine for machine in self.machines if machine.is_a("replica")]
            synchronous = any(machine.is_a("synchronous") for machine in standbys)
            return self.primary() and len(standbys) == 2 and synchronous

        wait_for(is_whole, "a primary with two standbys", seconds=240)


class Machine:
    """A copy of the recipe, with its own addresses and passwords added to cluster.env."""

    def __init__(self, home, address, shared):
        folder = home / address
        shutil.copytree(RECIPE, folder)
        self.node, self._folder, self._data = folder / "node", folder, folder / "data"
        make_private(self._data)
        with (folder / "cluster.env").open("a") as file:
            for name, value in (shared | {"ADDRESS": address, "DATA": self._data}).items():
                file.write(f'{name}="{value}"\n')
        self._api = f"http://{address}:{shared['PATRONI_PORT']}"
        self._services = []

    def start(self):
        for name in ("etcd", "patroni"):
            with (self._folder / f"{name}.log").open("ab") as log:
                self._services.append(Group([self.node, name], log=log, **unprivileged()))

    def is_a(self, role):
        with suppress(requests.RequestException), new_client() as client:
            return client.get(f"{self._api}/{role}", timeout=2).ok
        return False

    def freeze(self):
        self._signal(signal.SIGSTOP)

    def thaw(self):
        self._signal(signal.SIGCONT)

    def kill(self):
        self.freeze()  # So that no process gets to react to another's death.
        self._signal(signal.SIGKILL)
        while self._services:
            self._services.pop().stop()

    def _signal(self, number):
        for service in self._services:
            service.signal(number)
        for _ in range(2):  # The second pass meets a backend that was forked during the first.
            for pid in self._postgres_processes():
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

    def _postgres_processes(self):
        """Each leaves Patroni's process group, but all work in this machine's data directory."""
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").readlink() == self._data / "postgres":
                    yield int(process.name)
