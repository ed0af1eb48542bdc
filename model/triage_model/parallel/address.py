"""Validation of a scheduler address. It opens no connection and resolves no name."""

import re
from ipaddress import ip_address

from triage_model.errors import ConfigError

_ADDRESS = re.compile(
    r"(?:(?P<scheme>tcp|tls)://)?(?P<host>[\w.-]+|\[[\da-fA-F:.]+\]):(?P<port>[0-9]{1,5})"
)


def validate_address(address: str, *, allow_unencrypted: bool = False) -> None:
    """Raise `ConfigError` if `address` is malformed, or is unencrypted and not loopback."""
    parts = _ADDRESS.fullmatch(address)
    if not parts or not 0 < int(parts["port"]) < 2**16:
        raise ConfigError(
            f"“{address}” is not a scheduler's address, "
            "which looks like tcp://HOST:8786 or tls://HOST:8786."
        )
    if not (parts["scheme"] == "tls" or allow_unencrypted or _is_loopback(parts["host"])):
        raise ConfigError(
            f"--scheduler {address} would send applicants' text unencrypted to a host that is not "
            "loopback: use tls://, or add --allow-unencrypted on a network that you trust."
        )


def _is_loopback(host: str) -> bool:
    """Only `localhost` and literal addresses count: DNS can point any other name anywhere."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
