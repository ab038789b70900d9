"""Where a URL leads, and by which way."""

import functools
from ipaddress import ip_address
from typing import NamedTuple
from urllib.request import proxy_bypass

from requests.utils import get_environ_proxies
from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from outbox.http.guard import Network
from outbox.http.replies import Abort


class Origin(NamedTuple):
    https: bool
    host: str
    port: int
    allowed: tuple[Network | str, ...] | None  # None: the call is not guarded

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{'https' if self.https else 'http'}://{self.authority}"

    @property
    def host_header(self) -> str:
        return self.authority.replace(".:", ":").removesuffix(":443" if self.https else ":80")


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


@functools.lru_cache(maxsize=1024)
def proxies_for(origin: Origin) -> dict[str, str]:
    """The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose, as `requests` takes it."""
    if origin.allowed is not None and not origin.https:
        return {}  # A forwarding proxy would resolve the name again, out of the guard's sight.
    # `requests` knows NO_PROXY's ranges, but not an address with a port.
    if _is_this_machine(origin.host) or proxy_bypass(origin.authority):
        return {}
    proxy = get_environ_proxies(origin.url).get("https" if origin.https else "http")
    if not proxy:
        return {}
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not proxy.lower().startswith("http://"):
        raise Abort("the proxy's URL must start with http://")
    return {"all": proxy}


def _is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
