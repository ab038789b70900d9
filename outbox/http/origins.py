"""Where a URL leads, and by which way."""

import functools
import urllib.request
from base64 import b64encode
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from outbox.http.guard import Network
from outbox.http.replies import Abort


class Origin(NamedTuple):
    """Calls share a connection only if all of this is equal, the guard included."""

    https: bool
    host: str
    port: int
    allowed: tuple[Network | str, ...] | None  # None: the call is not guarded


class Proxy(NamedTuple):
    host: str
    port: int
    headers: dict[str, str]


@functools.lru_cache(maxsize=1024)
def split(url: str, allowed: tuple[Network | str, ...] | None = None) -> tuple[Origin, str]:
    """A URL's origin, and its path with the query."""
    try:
        parts = parse_url(url)
    except LocationParseError:
        raise Abort("the URL is not valid") from None
    if parts.scheme not in ("http", "https") or not parts.host:
        raise Abort("the URL must start with https:// or http:// and name a host")
    if parts.auth is not None:
        raise Abort("the URL must not hold a user name or password")
    https = parts.scheme == "https"
    port = (443 if https else 80) if parts.port is None else parts.port
    return Origin(https, parts.host.strip("[]"), port, allowed), parts.request_uri


def proxy_for(origin: Origin) -> Proxy | None:
    """The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose for an origin."""
    if origin.allowed is not None and not origin.https:
        return None  # A forwarding proxy would resolve the name again, out of the guard's sight.
    proxies = environment_proxies()
    url = proxies.get("https" if origin.https else "http") or proxies.get("all")
    if not url or _is_this_machine(origin.host):
        return None
    if urllib.request.proxy_bypass_environment(f"{origin.host}:{origin.port}", proxies):  # type: ignore[attr-defined]
        return None
    parts = parse_url(url if "://" in url else f"http://{url}")
    if parts.scheme != "http" or not parts.host:
        raise Abort("the proxy's URL must start with http:// and name a host")
    headers = {}
    if parts.auth:
        headers["Proxy-Authorization"] = f"Basic {b64encode(unquote_to_bytes(parts.auth)).decode()}"
    return Proxy(parts.host.strip("[]"), parts.port or 80, headers)


environment_proxies = functools.cache(urllib.request.getproxies_environment)


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def host_header(origin: Origin) -> str:
    whole = authority(origin.host.rstrip("."), origin.port)
    return whole.removesuffix(":443" if origin.https else ":80")


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
