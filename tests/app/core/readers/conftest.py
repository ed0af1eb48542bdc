import pytest

from triage_app.core.readers import read_batch


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="batch.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read_content(write_file):
    def read_content(content, carts=None, **options):
        resources = None if carts is None else write_file(carts, "items.csv")
        return read_batch(write_file(content), resources, **options)

    return read_content
