"""Nothing here is dialled: this is the pure check."""

from ipaddress import ip_network

import pytest

from host_agent.api.base import CONTROL_ADDRESS
from host_agent.policy.addresses import objection

EVERYTHING = [ip_network("0.0.0.0/0"), ip_network("::/0")]


@pytest.mark.parametrize(
    "address", ["93.184.215.14", "2606:2800:21f::1", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"]
)
def test_a_public_address_may_be_dialled(address):
    assert objection(address, []) is None


@pytest.mark.parametrize(
    "address",
    [
        *("10.1.2.3", "172.16.0.1", "192.168.1.1", "127.0.0.1", "100.64.0.1", "198.18.0.1", "::1", "fd12::1"),
        *(
            "::ffff:10.1.2.3",
            "::ffff:127.0.0.1",
            "64:ff9b::a01:203",
            "2002:a01:203::1",
            "::10.1.2.3",
            "fec0::1",
        ),
    ],
)
def test_a_private_address_needs_the_users_say(address):
    assert "private_networks" in objection(address, [ip_network("10.9.0.0/16")])
    assert objection(address, EVERYTHING) is None


@pytest.mark.parametrize(
    "address",
    [
        *(
            "169.254.169.254",
            "169.254.170.2",
            "::ffff:169.254.169.254",
            "64:ff9b::a9fe:a9fe",
            "fd00:ec2::254",
        ),
        *("fe80::1", "fe80::1%eth0", "100.100.100.200", "168.63.129.16", "0.0.0.0", "::", "224.0.0.1"),
        *("255.255.255.255", CONTROL_ADDRESS, f"::ffff:{CONTROL_ADDRESS}"),
    ],
)
def test_some_addresses_are_never_dialled(address):
    assert "never dialled" in objection(address, EVERYTHING)
