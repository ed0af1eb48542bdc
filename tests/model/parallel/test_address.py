import pytest

from triage_model.errors import TriageError
from triage_model.parallel.address import validate_address


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1:8786", "tcp://127.8.0.2:1", "tcp://[::1]:1", "LocalHost:1", "tls://a.invalid:1"],
)
def test_loopback_and_tls_are_accepted(address):
    assert validate_address(address) is None


@pytest.mark.parametrize("scheme", ["", "tcp://"])
@pytest.mark.parametrize(
    "host", ["192.0.2.1", "[2001:db8::1]", "0.0.0.0", "127.0.0.1.invalid", "localhost.invalid"]
)
def test_remote_tcp_address_requires_allow_unencrypted(scheme, host):
    with pytest.raises(TriageError, match="use tls://, or add --allow-unencrypted"):
        validate_address(f"{scheme}{host}:8786")
    validate_address(f"{scheme}{host}:8786", allow_unencrypted=True)


def test_allow_unencrypted_rejects_malformed_address():
    with pytest.raises(TriageError, match="not a scheduler's address"):
        validate_address("tcp://127.0.0.1:1@a.invalid:2", allow_unencrypted=True)
