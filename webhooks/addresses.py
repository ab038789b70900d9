"""Tells a merchant at once when a URL could never be delivered to.

This is a courtesy, and resolves no name. The protection is the guard in `outbox.http`, which judges
the address of each connection.
"""

import socket
from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings

from outbox.http import guard, origins, replies
from payments.base.errors import invalid


def check(url: str) -> None:
    try:
        origin, _ = origins.split(url)
    except replies.Abort as abort:
        raise invalid("url", f"This cannot be used: {abort}.") from None
    allowed = settings.WEBHOOK_ALLOWED_NETWORKS
    address = _address(origin.host)
    if address is None:
        # The name may belong to an allowed network, which only connecting can tell.
        usable = origin.https or bool(allowed)
    else:
        usable = guard.permits(address, https=origin.https, allowed=allowed)
    if not usable:
        raise invalid(
            "url",
            "Must be an https URL on the public internet, "
            "or in a network that the operator lists in WEBHOOK_ALLOWED_NETWORKS.",
        )


def _address(host: str) -> str | None:
    """The address that a host stands for by its spelling alone."""
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return "127.0.0.1"
    with suppress(ValueError):
        return str(ip_address(host))
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(host))  # Such as 127.1 or 0x7f000001.
    return None
