"""Which addresses a URL chosen by a merchant may reach. Pure: nothing here touches the network."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Network = IPv4Network | IPv6Network

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")

# What `is_global` lets through in some Python that we support.
_NOT_PUBLIC = (
    ip_network("168.63.129.16/32"),  # Azure's host agent, on a public-looking address
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("224.0.0.0/4"),  # multicast
    ip_network("2001::/23"),  # protocol assignments, with Teredo tunnels to any IPv4 address
    ip_network("2002::/16"),  # 6to4 tunnels to any IPv4 address
    ip_network("3fff::/20"),  # documentation
)


def permits(address: str, *, https: bool, allowed: Iterable[Network | str]) -> bool:
    """Whether `address` is in an allowed network, or else is public and reached over HTTPS."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
        ip = ip.ipv4_mapped
    return any(ip in ip_network(network) for network in allowed) or (https and _is_public(ip))


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if ip in _NAT64:
        # An IPv6-only cluster reaches the whole IPv4 internet this way, so judge what is inside.
        ip = IPv4Address(ip.packed[-4:])
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not any(ip in network for network in _NOT_PUBLIC)
