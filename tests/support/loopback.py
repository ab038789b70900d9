"""Ports on this machine, and a client that reaches them."""

import socket
from contextlib import ExitStack, suppress

import requests


def free_port():
    return free_ports(1)[0]


def free_ports(count):
    """All different, since each is held until the last is found."""
    with ExitStack() as stack:
        taken = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in taken]


def is_listening(port):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def new_client():
    client = requests.Session()
    client.trust_env = False  # A proxy cannot reach our loopback.
    return client
