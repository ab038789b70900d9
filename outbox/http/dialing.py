"""Opening a connection. No byte of a request is written here, so any failure means "not sent"."""

import socket
import threading
import time
from concurrent.futures import Future
from ipaddress import ip_address

from outbox.http import guard, messages, sockets
from outbox.http.deadlines import seconds_until
from outbox.http.origins import Origin, Proxy, authority
from outbox.http.replies import Abort
from outbox.http.sockets import Socket


def dial(origin: Origin, proxy: Proxy | None, ends_at: float) -> Socket:
    if proxy is None:
        sock = _connect(_addresses(origin, ends_at), origin.port, ends_at)
    else:
        # A guarded tunnel names the address that was checked, so the proxy cannot pick another.
        target = origin.host if origin.allowed is None else _addresses(origin, ends_at)[0]
        sock = _connect(_resolve(proxy.host, ends_at), proxy.port, ends_at)
    if not origin.https:
        return sock
    with sock:  # TLS takes the descriptor over, so this closes it only after a failure.
        if proxy:
            _tunnel(sock, proxy, authority(target, origin.port), ends_at)
        sock.limit(ends_at=ends_at, budget=0)
        return sockets.secure(sock, origin.host)


def _addresses(origin: Origin, ends_at: float) -> list[str]:
    """The name is resolved once, and only what passed the guard is ever connected to."""
    addresses = _resolve(origin.host, ends_at)
    if origin.allowed is None:
        return addresses
    permitted = [
        address
        for address in addresses
        if guard.permits(address, https=origin.https, allowed=origin.allowed)
    ]
    if not permitted:
        raise Abort("only public addresses over HTTPS may be called")
    return permitted


def _resolve(host: str, ends_at: float) -> list[str]:
    try:
        return [str(ip_address(host))]
    except ValueError:
        pass
    # The system's resolver cannot be interrupted, so it runs on a thread that we can abandon.
    found: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            records = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            found.set_result([str(record[4][0]) for record in records])
        except (OSError, UnicodeError):
            found.set_exception(Abort("the name does not resolve"))

    threading.Thread(target=look_up, name="resolver", daemon=True).start()
    return found.result(seconds_until(ends_at))


def _connect(addresses: list[str], port: int, ends_at: float) -> Socket:
    *earlier, last = addresses
    for address in earlier:
        # Half of the time at most, so that one dead address does not hide the others.
        try:
            return _open(address, port, time.monotonic() + seconds_until(ends_at) / 2)
        except OSError:
            continue
    return _open(last, port, ends_at)


def _open(address: str, port: int, ends_at: float) -> Socket:
    sock = Socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        sock.limit(ends_at=ends_at, budget=0)
        sock.settimeout(None)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.connect((address, port))
    except OSError:
        sock.close()
        raise
    return sock


def _tunnel(sock: Socket, proxy: Proxy, target: str, ends_at: float) -> None:
    sock.limit(ends_at=ends_at, budget=messages.MAX_HEADER_BYTES)
    sock.sendall(messages.encode("CONNECT", target, {"Host": target, **proxy.headers}))
    with messages.Response(sock, method="CONNECT") as response:
        response.begin()
    if response.status != 200:
        raise Abort(f"the proxy answered {response.status}")
