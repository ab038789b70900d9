"""Several hosts on one machine: network namespaces on a network that reaches nothing else."""

import ctypes
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.commands import program
from tests.support.deploying import succeed

CLONE_NEWNET = 0x40000000
HUB = "192.0.2.1"
SUBNET = "192.0.2.0/24"


class Host:
    """A namespace of its own, with a cable to the hub."""

    def __init__(self, namespace, number):
        self.namespace, cable = namespace, f"host{number}"
        self.address, gateway = f"192.0.2.{number * 4 + 2}", f"192.0.2.{number * 4 + 1}"
        _ip(f"link add {cable} type veth peer name eth0 netns {namespace}")
        _ip(f"address add {gateway}/30 dev {cable}")
        _ip(f"link set {cable} up")
        _ip(f"-n {namespace} address add {self.address}/30 dev eth0")
        _ip(f"-n {namespace} link set eth0 up")
        _ip(f"-n {namespace} route add {HUB} via {gateway}")
        self._ends = {"": f"{self.address} dev {cable}", f"-n {namespace}": f"{gateway} dev eth0"}

    def entered(self):
        return _entered(self.namespace)

    def cut_off(self):
        """Packets go to a card that does not exist. A link that went down would tell both ends."""
        for end, neighbour in self._ends.items():
            _ip(f"{end} neighbour replace {neighbour} lladdr 02:00:00:00:00:00 nud permanent")

    def reconnect(self):
        for end, neighbour in self._ends.items():
            _ip(f"{end} neighbour delete {neighbour}")


@contextmanager
def network(hosts):
    """Yields the hosts. Meanwhile this thread, and whatever it starts, is on the hub at `HUB`."""
    if os.geteuid():
        pytest.skip("only root can make network namespaces")
    with ExitStack() as stack:
        hub, *others = (stack.enter_context(_namespace()) for _ in range(hosts + 1))
        stack.enter_context(_entered(hub))
        _ip("link set lo up")
        _ip(f"address add {HUB}/32 dev lo")
        yield [Host(namespace, number) for number, namespace in enumerate(others, 1)]


@contextmanager
def _namespace():
    name = f"paykeel-{secrets.token_hex(4)}"
    if subprocess.call([program("ip"), "netns", "add", name]):
        pytest.skip("this machine does not allow network namespaces")
    try:
        yield name
    finally:
        _ip(f"netns delete {name}")


@contextmanager
def _entered(namespace):
    with (
        Path("/proc/thread-self/ns/net").open() as old,
        Path("/run/netns", namespace).open() as new,
    ):
        _join(new)
        try:
            yield
        finally:
            _join(old)


def _join(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns failed")


def _ip(command):
    succeed(program("ip"), *command.split())
