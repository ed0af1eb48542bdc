import socket
import subprocess
import sys

import pytest

from triage_model.errors import TriageError
from triage_model.parallel.execution import connect_cluster
from triage_model.progress import NULL_PROGRESS


def get_connection_error(address):
    with pytest.raises(TriageError) as raised, connect_cluster(address, NULL_PROGRESS):
        pass
    return str(raised.value)


@pytest.fixture
def short_timeout(start_cluster, monkeypatch):
    monkeypatch.setattr("triage_model.parallel.connection.CONNECT_TIMEOUT_SECONDS", 0.2)


@pytest.mark.parametrize(
    "address",
    ["", " ", "127.0.0.1", ":8786", "http://127.0.0.1:8787", "127.0.0.1:0", "127.0.0.1:99999"],
)
def test_malformed_address_is_rejected(short_timeout, address):
    assert "is not a scheduler's address" in get_connection_error(address)


@pytest.mark.parametrize("listens", [False, True])
def test_unresponsive_address_is_reported(short_timeout, listens, capfd):
    with socket.socket() as server_socket:
        server_socket.bind(("127.0.0.1", 0))
        if listens:
            server_socket.listen()
        address = f"127.0.0.1:{server_socket.getsockname()[1]}"
        assert f"No Dask scheduler answered at {address}" in get_connection_error(address)
        assert "certificates" in get_connection_error(f"tls://{address}")
    assert capfd.readouterr() == ("", "")


def test_scheduler_without_workers_is_reported(start_cluster, monkeypatch):
    monkeypatch.setattr("triage_model.parallel.dask_executor.FIRST_WORKER_TIMEOUT_SECONDS", 0.1)
    with start_cluster(0) as cluster:
        assert "has no workers" in get_connection_error(cluster.scheduler_address)


def test_missing_dask_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert '".[cluster]"' in get_connection_error("127.0.0.1:8786")


@pytest.mark.slow
def test_local_run_does_not_import_dask():
    command = [sys.executable, "-X", "importtime", "-m", "triage_app", "score", "--sample"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "triage_model.parallel.execution" in packages
    assert not packages & {"dask", "distributed"}
