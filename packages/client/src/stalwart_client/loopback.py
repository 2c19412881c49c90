"""Tells this machine from the network. Only here may a credential travel in the clear, and then through no proxy."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
