import os
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session")
def start_cluster():
    """Return a factory of loopback clusters, each to be used as a context manager."""
    if not os.environ.get("CI") and not find_spec("distributed"):
        pytest.skip("Dask is not installed: pip install '.[cluster]'")
    from distributed import LocalCluster

    return lambda workers: LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
    )
