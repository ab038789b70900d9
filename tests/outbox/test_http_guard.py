"""The address guard is a pure function: none of these addresses is ever contacted."""

import pytest

from outbox.http.guard import permits

PUBLIC = "93.184.216.34 2606:4700::1111 ::ffff:93.184.216.34 64:ff9b::5db8:d822"
NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.8.8.8 168.63.129.16
    169.254.169.254 172.16.0.1 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.18.0.1 224.0.0.1
    240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:169.254.169.254
    ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::1 100::1
    2001:0:4136:e378:8000:63bf:3fff:fdd2 2001:db8::1 2002:a00:1::1 3fff::1 fd00:ec2::254 fe80::1
    fe80::1%eth0 fec0::1 ff02::1 ff0e::1
"""


@pytest.mark.parametrize("address", PUBLIC.split())
def test_a_public_address_is_reached_over_https_only(address):
    assert permits(address, https=True, allowed=[])
    assert not permits(address, https=False, allowed=[])


def test_no_other_address_is_reached():
    assert [a for a in NOT_PUBLIC.split() if permits(a, https=True, allowed=[])] == []


def test_an_allowed_network_may_use_plain_http_and_opens_no_other():
    allowed = ["10.1.0.0/16", "fd12::/16"]
    for address in ("10.1.2.3", "::ffff:10.1.2.3", "fd12::7"):
        assert permits(address, https=False, allowed=allowed)
    for address in ("10.2.0.1", "fd13::7", "64:ff9b::10.1.2.3"):
        assert not permits(address, https=True, allowed=allowed)
